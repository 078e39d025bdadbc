"""Finds run folders and reads them, whatever state they are in."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from ife.analysis.results import prime_loss
from ife.records import RUN_FORMAT_VERSION, UserError, gist
from ife.report.panels import Panel, probe_panels, vector_panels
from ife.report.run_settings import Settings, settings_of
from ife.report.tables import read_csv

_AXES_OF_VERSION_0_1 = {"x": "Verb bias: unprimed PD share", "y": "PD share of the targets"}
_HEAT_MAPS = {
    "probes": ("probes.csv", probe_panels),
    "vectormap": ("vector_map.csv", vector_panels),
}
_FIT_NUMBERS = ("slope", "intercept", "ci_low", "ci_high", "p", "r2", "rmse", "n")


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

    @property
    def axes(self) -> dict[str, str]:
        return dict(self.record.get("axes", _AXES_OF_VERSION_0_1))


def find_runs(folders: Sequence[Path]) -> list[Run]:
    found = dict.fromkeys(run.resolve() for folder in folders for run in _run_folders(folder))
    if not found:
        names = " or ".join(map(str, folders))
        raise UserError(f"There is no run in {names}. Name a folder such as outputs or multirun.")
    return list(map(read_run, found))


def read_run(folder: Path) -> Run:
    try:
        return _read(folder)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        return Run(folder, "unreadable", f"Its files are damaged or missing: {gist(error)}.")


def _run_folders(top: Path) -> Iterator[Path]:
    if not top.is_dir():
        raise UserError(f"{top} is not a folder. Check the path.")
    for folder, inner, files in os.walk(top):
        inner[:] = [name for name in inner if name != "wandb" and name[0] != "."]
        if "run.json" in files:  # its superseded results count only if they are named
            inner[:] = [name for name in inner if not name.startswith("earlier-")]
        inner.sort(key=lambda name: name.zfill(12) if name.isdigit() else name)
        if "run.json" in files:
            yield Path(folder)


def _read(folder: Path) -> Run:
    record = json.loads((folder / "run.json").read_bytes())
    if record["format_version"] > RUN_FORMAT_VERSION:
        return Run(folder, "unreadable", "A later version of ife wrote it. Upgrade ife.")
    settings = settings_of(record)
    if record["status"] == "running":
        return Run(folder, "unfinished", "It is still running, or was killed.", settings)
    if record["status"] != "finished":
        return Run(
            folder, "diverged" if record.get("diverged") else "failed", record["error"], settings
        )

    if heat_map := _HEAT_MAPS.get(settings["study.name"]):
        file, to_panels = heat_map
        by_label = to_panels(read_csv(folder / file, ["position"]))
        panels = [panel for some in by_label.values() for panel in some]
        return Run(folder, "finished", "", settings, record, panels=panels)
    lacks_loss = "optimizer.lr" in settings and "prime_loss" not in record  # as version 0.1 left it
    if lacks_loss and (folder / "trials.parquet").exists():
        columns = ["prime", "prime_loss_before", "prime_loss_after"]
        trials = pq.read_table(folder / "trials.parquet", columns=columns).to_pandas()
        record["prime_loss"] = prime_loss(trials)
    fits = read_csv(folder / "fits.csv", ("statistic", "condition"))
    groups = read_csv(folder / "groups.csv", ("group",))
    numbers = [*_FIT_NUMBERS, "bias", *(fits["statistic"] + "_" + fits["condition"])]
    for name in numbers:  # all that the page draws, so that one bad file cannot take the page down
        column = (fits if name in _FIT_NUMBERS else groups)[name]
        if column.astype(float).isna().any():
            raise ValueError(f"{name} has an empty cell")
    return Run(folder, "finished", record["verdict"]["words"], settings, record, fits, groups)
