"""The files of a run folder, and how its tables are written and read."""

import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ife.text_file import CELL_START, FORMULA, without_formula_guards

RECORD = "run.json"
LOGS = (RECORD, "run.log", ".hydra/config.yaml", ".hydra/hydra.yaml", ".hydra/overrides.yaml")
MEASUREMENTS = (
    *(f"{name}.parquet" for name in ("trials", "tokens", "words", "regions", "signals", "norms")),
    *("probes.csv", "vector_map.csv"),
)
"""All that an analysis starts from."""
_FIGURES = (
    *("prime_bias", "verb_bias", "norms", "regions", "error_signals", "vector_map"),
    *("priming", "probes_binary", "probes_continuous", "probes_prime"),
)
RESULTS = (
    *MEASUREMENTS,
    *(f"{n}.csv" for n in ("trials", "groups", "fits", "regression", "primes", "region_effects")),
    *("effects.csv", "contrasts.csv"),
    *(f"figures/{name}.{kind}" for name in _FIGURES for kind in ("png", "pdf")),
    "report.html",
)

# These stay text even if they hold a verb such as "null" or "12".
_TEXT = ("statistic", "condition", "group", "prime", "position", "factor", "level")


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """In CSV, an apostrophe before a formula keeps spreadsheets from running it."""
    if path.suffix == ".parquet":
        frame.to_parquet(path, index=False)
        return
    table = pa.Table.from_pandas(frame, preserve_index=False)
    guarding = CELL_START + FORMULA, r"\1'\2"
    columns = [
        pc.replace_substring_regex(column, *guarding)
        if column.type in (pa.string(), pa.large_string())
        else column
        for column in table.columns
    ]
    names = [re.sub(*guarding, name) for name in table.column_names]
    is_plain = not re.search('[,";\n]', "".join(names))
    options = pyarrow.csv.WriteOptions(quoting_header="none" if is_plain else "needed")
    pyarrow.csv.write_csv(pa.table(columns, names=names), path, options)


def read_table(path: Path, columns: list[str] | None = None) -> pd.DataFrame:
    if path.suffix == ".parquet":
        return pd.read_parquet(path, columns=columns)
    content = path.read_bytes()
    if not content.endswith((b"\n", b"\r")):
        raise ValueError("its last row is cut short")
    options = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(_TEXT, pa.string()))
    frame = pyarrow.csv.read_csv(pa.BufferReader(content), convert_options=options).to_pandas()
    for name in frame.columns.intersection(_TEXT):
        frame[name] = pd.Series(without_formula_guards(frame[name].tolist()), dtype=str)
    return frame
