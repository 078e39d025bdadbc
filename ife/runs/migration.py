"""Brings the run folders of earlier releases to today's form, as they are read."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from ife.runs.files import LOGS, RESULTS

FORMAT_VERSION = 1
"""Added files, columns and keys leave it as it is."""

_NAMES = {"vectormap": "vector-map"}
_AXES_OF_0_1 = {"x": "Verb bias: unprimed PD share", "y": "PD share of the targets"}
_CORPUS_OF_0_1 = {"primes_in_a_row": 1, "fillers": 0, "shared": None, "neutral": False}


def migrate(record: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Versions 0.1 and 0.2 listed no files, and named modes and studies only by their classes."""
    if "files" in record:
        return record
    config = record["config"]
    config.setdefault("study", {"_target_": "priming"})
    for group in ("mode", "study"):
        if isinstance(settings := config.get(group), dict):
            name = settings.get("_target_", "").rpartition(".")[2].lower()
            settings.setdefault("name", _NAMES.get(name, name))
    if isinstance(config.get("corpus"), dict) and "alternation" in config["corpus"]:
        config["corpus"] = _CORPUS_OF_0_1 | config["corpus"]
    if "verdict" in record:
        record.setdefault("axes", _AXES_OF_0_1)
    if model := record.get("model"):
        model["weights"] = f"{model.get('name')}@{model.get('revision')}"
    files = [name for name in (*LOGS, *RESULTS) if (folder / name).exists()]
    return record | {"files": files, "sizes": {}}


def older_table(
    name: str, record: dict[str, Any], read: Callable[[str], pd.DataFrame]
) -> pd.DataFrame | None:
    """Version 0.2 kept norms and error signals only within the tables of its analysis."""
    if name == "norms.parquet" and "norms" in record and "groups.csv" in record["files"]:
        return read("groups.csv")[["group", "bias"]].rename(columns={"group": "verb"})
    if name == "signals.parquet" and "primes.csv" in record["files"]:
        signals = read("primes.csv").filter(regex="^(prime$|surprisal|gradient_norm)")
        return signals.drop_duplicates("prime")
    return None
