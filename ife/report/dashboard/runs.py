"""Reads run folders, whatever state they are in."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from ife.analysis.results import prime_loss
from ife.records import UserError, gist
from ife.report.panels import Panel, probe_panels, vector_panels
from ife.runs.folder import RunFolder
from ife.runs.labels import Settings, settings_of
from ife.runs.sharing import shareable

_HEAT_MAPS = {
    "probes": ("probes.csv", probe_panels),
    "vector-map": ("vector_map.csv", vector_panels),
}
_FIT_NUMBERS = ["slope", "intercept", "ci_low", "ci_high", "p", "r2", "rmse", "n"]


@dataclass(frozen=True)
class Run:
    folder: Path
    status: str
    """finished, failed, diverged, unfinished or unreadable."""
    words: str
    settings: Settings = field(default_factory=dict)
    record: dict[str, Any] = field(default_factory=dict)
    fits: pd.DataFrame = field(default_factory=pd.DataFrame)
    groups: pd.DataFrame = field(default_factory=pd.DataFrame)
    panels: Sequence[Panel] = ()


def read_run(folder: Path) -> Run:
    try:
        return _read(RunFolder.open(folder))
    except UserError as error:
        words = str(error)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        words = f"Its files are damaged: {gist(error)}."
    return Run(folder, "unreadable", shareable(words.replace(str(folder), folder.name), "error"))


def _read(run: RunFolder) -> Run:
    folder, record, settings = run.path, run.record, settings_of(run.record)
    if record["status"] == "running":
        return Run(folder, "unfinished", "It is still running, or was killed.", settings, record)
    if record["status"] != "finished":
        status = "diverged" if record.get("diverged") else "failed"
        return Run(folder, status, shareable(record["error"], "error"), settings, record)

    run.require_whole(record["files"])
    for path in (folder / name for name in record["files"] if name.endswith(".parquet")):
        if path.exists():
            pq.read_metadata(path)
    if heat_map := _HEAT_MAPS.get(settings["study.name"]):
        file, to_panels = heat_map
        panels = [panel for some in to_panels(run.read(file)).values() for panel in some]
        for panel in panels:
            _require_numbers(panel.cells, file)
        return Run(folder, "finished", "", settings, record, panels=panels)
    if "optimizer.lr" in settings and "prime_loss" not in record:  # as version 0.1 left it
        trials = run.read_if_any("trials.parquet")
        record["prime_loss"] = None if trials is None else prime_loss(trials)

    # All that the page draws, so that one bad file cannot take the page down.
    fits, groups = run.read("fits.csv"), run.read("groups.csv")
    values = list(fits["statistic"] + "_" + fits["condition"])
    _require_numbers(fits[_FIT_NUMBERS], "fits.csv")
    _require_numbers(groups[["bias", *values] if values else []], "groups.csv")
    is_fitted = record["verdict"]["conditions"] or values
    lacks_fits = is_fitted and set(groups.filter(regex="^(published|log_odds|adjusted)_")) - {
        *values
    }
    if lacks_fits or groups["group"].nunique() != len(groups) or (fits["n"] > len(groups)).any():
        raise UserError("Its fits.csv and groups.csv do not match, so one of them is cut short.")
    return Run(folder, "finished", record["verdict"]["words"], settings, record, fits, groups)


def _require_numbers(table: pd.DataFrame, file: str) -> None:
    if not np.isfinite(table.to_numpy(float)).all():
        raise ValueError(f"{file} has an empty cell")
