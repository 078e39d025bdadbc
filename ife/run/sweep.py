"""Watches over a multirun, and ends it with a dashboard and a table of its jobs."""

import json
import re
import shutil
import sys
import uuid
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hydra.core.utils import JobReturn
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
lazy from joblib import effective_n_jobs, parallel_config

from ife.records import UserError
from ife.run.config import build
from ife.run.watchdog import start_watchdog
from ife.runs.sharing import shareable
lazy from ife.report.dashboard.page import write_dashboard

SUCCESSES = ("finished", "checked")
_PAGE = "dashboard.html"
_watchdogs: list[Any] = []  # their pipes must stay open


@dataclass(frozen=True)
class Outcome:
    """What a job returns to Hydra."""

    status: str
    words: str


class SweepSummary(Callback):
    """Outcomes travel as files, since a launcher may run the jobs in other processes."""

    KILLED = "killed"
    _UNFINISHED = Outcome(
        KILLED, "It was stopped from outside, perhaps for lack of memory or time."
    )

    def __init__(self) -> None:
        self.planned: dict[int, list[str]] = {}
        """Each job's overrides as they were typed, from the sweeper."""
        self._notes = f".outcomes-{uuid.uuid4().hex}"

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        settings = Path(config.hydra.sweep.dir, "multirun.yaml")
        self._earlier_settings = settings.read_bytes() if settings.exists() else None
        if self._earlier_settings is not None and b"_target_: ife." not in self._earlier_settings:
            sys.exit(f"Error: {settings} is not from ife. Choose another hydra.sweep.dir.")
        if jobs_at_once(config.hydra) > 1:
            _watchdogs.append(start_watchdog())

    def on_job_start(self, config: DictConfig, **kwargs: Any) -> None:
        if config.hydra.mode == RunMode.MULTIRUN:
            self._note(config, self._UNFINISHED)

    def on_job_end(self, config: DictConfig, job_return: JobReturn, **kwargs: Any) -> None:
        if isinstance(outcome := job_return.return_value, Outcome):
            self._note(config, outcome)

    def notes(self, config: DictConfig) -> dict[int, dict[str, Any]]:
        """Of the jobs that have begun, by their numbers."""
        paths = self._folder(config).glob("[0-9]*")
        return {int(path.name): json.loads(path.read_text()) for path in paths}

    def _note(self, config: DictConfig, outcome: Outcome) -> None:
        launch, folder = config.hydra, self._folder(config)
        folder.mkdir(exist_ok=True)
        note = {
            "overrides": OmegaConf.to_container(launch.overrides.task),
            "folder": launch.runtime.output_dir,
        }
        unfinished = folder / f".{launch.job.num}"  # the job may be killed as it writes
        unfinished.write_text(json.dumps(asdict(outcome) | note))
        unfinished.replace(folder / str(launch.job.num))

    def _folder(self, config: DictConfig) -> Path:
        return Path(config.hydra.runtime.cwd, config.hydra.sweep.dir, self._notes)

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        jobs = self.notes(config)
        shutil.rmtree(self._folder(config), ignore_errors=True)

        folders = [Path(jobs[number]["folder"]) for number in sorted(jobs)]
        if folders and not config.get("check"):
            _compare(config, [folder for folder in folders if any(folder.iterdir())])
        elif self._earlier_settings:  # Hydra has written over them
            Path(config.hydra.sweep.dir, "multirun.yaml").write_bytes(self._earlier_settings)
        for number, typed in self.planned.items():
            jobs[number] = jobs.get(number, asdict(self._UNFINISHED)) | {"overrides": typed}

        common = set.intersection(*(set(job["overrides"]) for job in jobs.values()))
        rows = [("job", "settings", "status", "outcome")]
        for number, job in sorted(jobs.items()):
            settings = " ".join(each for each in job["overrides"] if each not in common)
            rows.append((str(number), settings, job["status"], job["words"]))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        print(f"\nSweep in {config.hydra.sweep.dir}")
        for row in rows:
            print("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())
        if any(job["status"] not in SUCCESSES for job in jobs.values()):
            sys.exit(1)


def _compare(config: DictConfig, folders: list[Path]) -> None:
    sweep = Path(config.hydra.sweep.dir)
    try:
        dashboard = write_dashboard(folders, sweep / _PAGE)
        print(f"\nDashboard: {dashboard.page.resolve()}")
        group = {"group": wandb_group(config, config.hydra)}
        tracking = build(config, "wandb").model_copy(update=group)
        with tracking.start("comparison", "summary", {}, sweep) as tracker:
            tables = {"table1": dashboard.table, "runs": dashboard.tidy}
            tracker.comparison(tables, dashboard.files, dashboard.has_stimuli)
    except (UserError, OSError) as error:
        show_error(f"The jobs were not compared: {error}")


def wandb_group(config: DictConfig, launch: Any) -> str:
    """Unless a group is given, a sweep's runs are gathered under the name of its folder."""
    folder = Path(launch.runtime.cwd, launch.sweep.dir).resolve()
    # Any parent but the date may be a user's home.
    date = [folder.parent.name] if re.fullmatch(r"[\d-]+", folder.parent.name) else []
    return str(config.wandb.group or "/".join([*date, shareable(str(folder))])[-120:])


def jobs_at_once(launch: Any) -> int:
    if "n_jobs" not in launch.launcher:
        return 1
    with parallel_config("loky"):
        return int(effective_n_jobs(launch.launcher.n_jobs))


def show_error(message: str) -> None:
    print(f"Error: {message}", file=sys.stderr, flush=True)
