"""Joins the measurements of runs that differ only in their seed."""

from collections.abc import Sequence
from hashlib import sha256
from statistics import fmean
from typing import Any

import pandas as pd

from ife.records import UserError
from ife.runs.folder import RunFolder
from ife.runs.labels import differences, settings_of


def require_poolable(runs: Sequence[RunFolder]) -> None:
    first, seen = runs[0], set()
    for run in runs:
        if run.record["config"]["study"]["name"] != "priming":
            raise UserError(f"{run.path} is no study of priming, so it cannot be pooled.")
        if "hash" not in run.record["corpus"]:
            raise UserError(
                f"{run.path} was scored elsewhere, so it cannot be pooled. Join the tables, each "
                "with items of its own, and analyse that."
            )
        if keys := differences(settings_of(first.record), settings_of(run.record)):
            raise UserError(
                f"{first.path} and {run.path} differ in {keys[0]}. Pool only runs that differ in "
                "their seed alone."
            )
        # A file's trials in the context are the same whatever the seed.
        made = run.record["corpus"]["hash"], run.record.get("mode", {}).get("seed")
        if made in seen or "seeds" in run.record["config"]:
            raise UserError(f"{run.path} repeats another run's trials. Name each run once.")
        seen.add(made)


def pooled_table(runs: Sequence[RunFolder], name: str) -> pd.DataFrame | None:
    """Items are numbered on, so that they stay apart, and so are sets that each run drew anew."""
    tables = [run.read_if_any(name) for run in runs]
    if len(runs) == 1 or name == "norms.parquet":
        return tables[0]
    hashes = {run.record["corpus"]["hash"] for run in runs}
    are_new = len(hashes) == len(runs) and "path" not in runs[0].record["config"]["corpus"]
    numbered = ["item", "set"] if are_new else ["item"]
    parts: list[pd.DataFrame] = []
    for run, table in zip(runs, tables, strict=True):
        if table is None:
            return None
        for column in table.columns.intersection(numbered) if parts else ():
            if pd.api.types.is_integer_dtype(table[column]):
                table[column] += parts[-1][column].max() + 1 - table[column].min()
        seed = {"seed": run.record["config"]["seed"]} if name == "trials.parquet" else {}
        parts.append(table.rename(columns={"seed": "file_seed"}).assign(**seed))
    whole = pd.concat(parts, ignore_index=True)
    return whole.drop_duplicates("prime") if name == "signals.parquet" else whole


def pooled_sections(runs: Sequence[RunFolder]) -> dict[str, Any]:
    """What run.json says of the measuring."""
    names = ("corpus", "model", "mode", "scoring", "hardware", "work", "drift", "split")
    sections = {name: runs[0].record[name] for name in names if name in runs[0].record}
    if len(runs) == 1:
        return sections

    def each(section: str, key: str) -> list[Any]:
        return [run.record[section][key] for run in runs]

    sections.pop("work", None)
    sections["corpus"] = sections["corpus"] | {
        "hash": sha256("".join(each("corpus", "hash")).encode()).hexdigest(),
        **{key: sum(each("corpus", key)) for key in ("trials", "primes")},
    }
    if all("drift" in run.record for run in runs):
        ways: dict[str, Any] = {"mean": fmean, "largest": max, "primes": sum}
        sections["drift"] = {key: join(each("drift", key)) for key, join in ways.items()}
    return sections
