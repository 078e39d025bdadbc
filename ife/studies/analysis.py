"""The second half of every job: from a run folder to its tables, figures and report."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ife.records import UserError
from ife.report.findings import Findings
from ife.report.heat_maps import probe_findings, vector_map_findings
from ife.runs.folder import RunFolder
from ife.runs.labels import title_of
from ife.studies.priming.analyse import analyse_priming

_ANALYSES: dict[str, Callable[[RunFolder], Findings]] = {
    "priming": analyse_priming,
    "probes": lambda run: probe_findings(run.read("probes.csv"), run.record["split"]),
    "vector-map": lambda run: vector_map_findings(
        run.read("vector_map.csv"), run.record["corpus"]["structures"]
    ),
}


@dataclass(frozen=True, eq=False)
class Result:
    """Printing it gives the command's summary."""

    folder: Path
    """A run folder, which the dashboard reads. Unless you named it, it goes with this object."""
    record: dict[str, Any]
    """The content of run.json."""
    findings: Findings

    def __repr__(self) -> str:
        return self.findings.summary

    def table(self, name: str) -> pd.DataFrame:
        """Any table of a run folder, named as its file is: "primes", "words", "probes"..."""
        if name in self.findings.tables:
            return self.findings.tables[name].copy()
        on_disk = [Path(file).stem for file in self.record["files"] if file.endswith(".parquet")]
        if name not in on_disk:
            names = ", ".join(sorted([*self.findings.tables, *on_disk]))
            raise UserError(f"This run has no table '{name}'. Choose from {names}.")
        return pd.read_parquet(self.folder / f"{name}.parquet")

    @cached_property
    def trials(self) -> pd.DataFrame:
        return self.table("trials")

    @cached_property
    def groups(self) -> pd.DataFrame:
        return self.table("groups")

    @cached_property
    def fits(self) -> pd.DataFrame:
        return self.table("fits")

    @cached_property
    def figures(self) -> dict[str, Figure]:
        title = title_of(self.record, with_swept=True)
        return {name: self.findings.figure(name, title) for name in self.findings.drawings}


def analyse_run(run: RunFolder) -> Result:
    name = run.record["config"]["study"]["name"]
    if name not in _ANALYSES:
        raise UserError(f"study.name={name} has no analysis. Choose from {', '.join(_ANALYSES)}.")
    with run.timing("analysis"):
        findings = _ANALYSES[name](run)
    run.save(**findings.sections)
    with run.timing("report"):
        findings.write(run)
    run.finish()
    return Result(run.path, run.record, findings)


def in_folder(folder: str | PathLike[str] | None, make: Callable[[Path], Result]) -> Result:
    """With no folder, a temporary one that lasts as long as the result."""
    if folder:
        return make(Path(folder).expanduser().resolve())
    scratch = TemporaryDirectory(prefix="ife-")
    result = make(Path(scratch.name))
    weakref.finalize(result, scratch.cleanup)
    return result
