"""Ends a multirun with a dashboard and a table of its jobs."""

import json
import shutil
import sys
import uuid
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hydra.core.utils import JobReturn
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

from ife.records import UserError
from ife.run.mistakes import show_error


@dataclass(frozen=True)
class Outcome:
    """What a job returns to Hydra."""

    status: str
    words: str


class SweepSummary(Callback):
    """Outcomes travel as files, since a launcher may run the jobs in other processes."""

    def __init__(self) -> None:
        self._notes = f".outcomes-{uuid.uuid4().hex}"

    def on_job_end(self, config: DictConfig, job_return: JobReturn, **kwargs: Any) -> None:
        if isinstance(outcome := job_return.return_value, Outcome):
            folder = Path(config.hydra.runtime.cwd, config.hydra.sweep.dir, self._notes)
            folder.mkdir(exist_ok=True)
            note = asdict(outcome) | {"overrides": job_return.overrides}
            note["folder"] = config.hydra.runtime.output_dir
            (folder / str(config.hydra.job.num)).write_text(json.dumps(note))

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        folder = Path(config.hydra.sweep.dir, self._notes)
        jobs = {int(path.name): json.loads(path.read_text()) for path in folder.iterdir()}
        shutil.rmtree(folder)

        _compare(config, [Path(jobs[number]["folder"]) for number in sorted(jobs)])

        common = set.intersection(*(set(job["overrides"]) for job in jobs.values()))
        rows = [("job", "settings", "status", "outcome")]
        for number, job in sorted(jobs.items()):
            settings = " ".join(each for each in job["overrides"] if each not in common)
            rows.append((str(number), settings, job["status"], job["words"]))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        print(f"\nSweep in {folder.parent}")
        for row in rows:
            print("  ".join(map(str.ljust, row, widths)).rstrip())
        if any(job["status"] != "finished" for job in jobs.values()):
            sys.exit(1)


def _compare(config: DictConfig, folders: list[Path]) -> None:
    from ife.report.dashboard.page import write_dashboard
    from ife.run.settings import build_group

    sweep = Path(config.hydra.sweep.dir)
    try:
        dashboard = write_dashboard(folders, sweep / "dashboard.html")
        print(f"\nDashboard: {dashboard.page.resolve()}")
        tracking = build_group("wandb", OmegaConf.to_container(config.wandb, resolve=True))
        tracking.for_sweep(sweep).log_comparison(dashboard.table, dashboard.files, sweep)
    except (UserError, OSError) as error:
        show_error(f"The jobs were not compared: {error}")
