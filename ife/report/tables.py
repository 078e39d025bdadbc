"""Writes tables as CSV, and reads them back."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ife.text_file import CELL_START, FORMULA, without_formula_guards


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """An apostrophe before text that looks like a formula keeps spreadsheets from running it."""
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


def read_csv(path: Path, text_columns: Sequence[str]) -> pd.DataFrame:
    """`text_columns` stay text even if they hold a verb such as "null" or "12"."""
    options = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(text_columns, pa.string()))
    frame = pyarrow.csv.read_csv(path, convert_options=options).to_pandas()
    for name in text_columns:
        frame[name] = pd.Series(without_formula_guards(frame[name].tolist()), dtype=str)
    return frame
