"""Reads run folders, whatever state they are in."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from ife.analysis.results import prime_loss
from ife.records import ANSWER, UserError, gist
from ife.report.panels import Panel, probe_panels, vector_panels
from ife.runs.folder import RunFolder
from ife.runs.labels import Settings, settings_of
from ife.runs.sharing import shareable

DAMAGE = 0.1
"""A larger drift makes each token of neutral text a tenth less likely, and is marked as damage."""

_HEAT_MAPS = {
    "probes": ("probes.csv", probe_panels),
    "vector-map": ("vector_map.csv", vector_panels),
}
_BY_FACTOR = ["factor", "level", "priming", "ci_low", "ci_high", "items"]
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
    summary: dict[str, Any] = field(default_factory=dict)
    """The verdict and the single numbers of a finished study of priming."""
    structures: Sequence[str] = ()
    by_factor: pd.DataFrame = field(default_factory=pd.DataFrame)
    has_sets: bool = False
    verb_variances: dict[tuple[str, str], float] = field(default_factory=dict)
    """By statistic and condition, for the slopes whose interval allows for sets."""

    @cached_property
    def lines(self) -> list[dict[str, Any]]:
        return list(self.fits.to_dict("records"))

    @property
    def is_task(self) -> bool:
        return list(self.structures) == [ANSWER]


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
    tables = [n for n in record["files"] if n.endswith(".parquet") and (folder / n).exists()]
    columns = {name: pq.read_metadata(folder / name).schema.names for name in tables}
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
    fits = fits.astype(dict.fromkeys(fits.columns.drop(["statistic", "condition", "n"]), float))
    values = list(fits["statistic"] + "_" + fits["condition"])
    _require_numbers(fits[_FIT_NUMBERS], "fits.csv")
    _require_numbers(groups.filter(regex="^(published_|answer_tokens$)"), "groups.csv")
    _require_numbers(groups[["bias", *values] if values else []], "groups.csv")
    if not fits["slope"].between(fits["ci_low"], fits["ci_high"]).all():
        raise ValueError("fits.csv has a slope outside its interval")
    is_fitted = record["verdict"]["conditions"] or values
    lacks_fits = is_fitted and set(groups.filter(regex="^(published|log_odds|adjusted)_")) - {
        *values
    }
    if lacks_fits or groups["group"].nunique() != len(groups) or (fits["n"] > len(groups)).any():
        raise UserError("Its fits.csv and groups.csv do not match, so one of them is cut short.")
    by_factor = run.read_if_any("effects.csv")
    by_factor = pd.DataFrame(columns=_BY_FACTOR) if by_factor is None else by_factor
    has_sets = "set" in columns.get("trials.parquet", ()) or "seeds" in settings
    return Run(
        *(folder, "finished", record["verdict"]["words"], settings, record, fits, groups),
        summary=_summary(record),
        structures=list(map(str, record["corpus"]["structures"])),
        by_factor=by_factor[_BY_FACTOR].astype(dict.fromkeys(_BY_FACTOR[2:], float)),
        has_sets=has_sets or settings.get("corpus.design") == "crossed",
        verb_variances={
            (statistic, condition): float(parts["verbs"] + parts["residual"])
            for statistic, by_condition in record.get("variance", {}).items()
            for condition, parts in by_condition.items()
        },
    )


def _summary(record: dict[str, Any]) -> dict[str, Any]:
    verdict, priming = record["verdict"], record["priming_effect"]
    measured, is_earlier = record["corpus"]["structures"][0], "net" not in verdict
    is_task, loss = measured == ANSWER, record.get("prime_loss") or {}
    ends = [priming[name] for name in ("ci_low", "mean", "ci_high") if priming[name] is not None]
    if _number(priming["mean"]) is None or ends != sorted(ends):
        raise ValueError("run.json has no priming effect within its interval")
    drift = _number(record.get("drift", {}).get("mean"))
    return {
        "verdict": str(verdict["ife"]),
        "verdict_net": None if is_earlier else str(verdict["net"]["ife"]),
        "decides": "adjusted" if is_earlier else "net" if is_task else "controlled",
        "bound": None if is_earlier else _number(record["bound"] * (1 if is_task else -1)),
        "is_earlier": is_earlier,
        "priming": float(priming["mean"]),
        **{f"priming_{end}": _number(priming[end]) for end in ("ci_low", "ci_high")},
        "prime_groups": int(priming["n"]),
        **{f"prime_loss_{when}": _number(loss.get(when)) for when in ("before", "after")},
        "drift": drift,
        "is_damaged": (drift or 0) > DAMAGE,
        "unit": "gain in nats" if is_task else f"gap in {measured} share",
        **{axis: str(record["axes"][axis]) for axis in "xy"},
    }


def _number(value: Any) -> float | None:
    return None if value is None or not np.isfinite(value) else float(value)


def _require_numbers(table: pd.DataFrame, file: str) -> None:
    if not np.isfinite(table.to_numpy(float)).all():
        raise ValueError(f"{file} has an empty cell")
