"""One Weights & Biases run for each job, and one that compares a sweep's jobs."""

import logging
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import pandas as pd
from pydantic import BaseModel

from ife.records import Diverged, UserError
from ife.report.findings import Findings
from ife.report.run_settings import Settings, settings_of

if TYPE_CHECKING:
    import wandb

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_PROGRESS = 5
_SECONDS_FOR_UPLOAD = 300  # or an outage would hold up a sweep for ever
_MOST_TABLE_ROWS = 5000  # a longer table is slow to log, and is in the artifact
_UPLOADED = (".csv", ".parquet", ".json", ".html")


@contextmanager
def _never_fatal() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the run folder holds every result, so the job goes on
        log.warning("W&B failed, and the job goes on without it: %s", error)


class Tracker:
    def __init__(self, run: "wandb.Run | None") -> None:
        self._run = run
        self._last_progress = time.monotonic()

    def progress(self, done: int, total: int) -> None:
        is_due = time.monotonic() - self._last_progress > _SECONDS_BETWEEN_PROGRESS
        if self._run and (is_due or done == total):
            self._last_progress = time.monotonic()
            with _never_fatal():
                self._run.log({"progress/trials": done, "progress/fraction": done / total})

    def findings(
        self,
        findings: Findings,
        figures: Mapping[str, Path],
        record: Mapping[str, Any],
        folder: Path,
    ) -> None:
        if not self._run:
            return
        import wandb

        with _never_fatal():
            self._run.config.update(settings_of(record), allow_val_change=True)
            tables = {name: t for name, t in findings.tables.items() if len(t) <= _MOST_TABLE_ROWS}
            self._run.log(
                findings.numbers
                | {f"figures/{name}": wandb.Image(str(path)) for name, path in figures.items()}
                | {name: wandb.Table(dataframe=table) for name, table in tables.items()}
            )
        # trials.csv is only a larger copy of trials.parquet.
        kept = [path for path in folder.iterdir() if path.suffix in _UPLOADED]
        self._upload("results", [path for path in kept if path.name != "trials.csv"])

    def comparison(self, table: pd.DataFrame, files: Sequence[Path]) -> None:
        """The first of `files` is the dashboard."""
        if not self._run:
            return
        import wandb

        with _never_fatal():
            page = wandb.Html(files[0].read_text(encoding="utf-8"), inject=False)
            self._run.log({"table1": wandb.Table(dataframe=table), "dashboard": page})
        self._upload("comparison", files)

    def _upload(self, kind: str, files: Sequence[Path]) -> None:
        import wandb

        assert self._run
        with _never_fatal():
            artifact = wandb.Artifact(f"{kind}-{self._run.id}", type=kind)
            for path in files:
                artifact.add_file(str(path), skip_cache=True)
            self._run.log_artifact(artifact)


class Tracking(BaseModel, extra="forbid", frozen=True, coerce_numbers_to_str=True):
    mode: Literal["auto", "online", "offline", "disabled"]
    project: str
    entity: str | None
    group: str | None

    def for_sweep(self, folder: Path) -> Self:
        """Unless a group is given, a sweep's runs are gathered under the name of its folder."""
        return self.model_copy(update={"group": self.group or "/".join(folder.parts[-2:])[-120:]})

    def start(
        self, name: str, record: Mapping[str, Any], folder: Path
    ) -> AbstractContextManager[Tracker]:
        return self._tracking(name, "job", settings_of(record), folder)

    def log_comparison(self, table: pd.DataFrame, files: Sequence[Path], folder: Path) -> None:
        with self._tracking("comparison", "summary", {}, folder) as tracker:
            tracker.comparison(table, files)

    @contextmanager
    def _tracking(self, name: str, kind: str, config: Settings, folder: Path) -> Iterator[Tracker]:
        run = None if self.mode == "disabled" else self._new_run(name, kind, config, folder)
        status = "failed"
        try:
            yield Tracker(run)
            status = "finished"
        except Diverged:
            status = "diverged"
            raise
        finally:
            if run:
                with _never_fatal():
                    run.summary["status"] = status
                    run.finish(int(status != "finished"))

    def _new_run(self, name: str, kind: str, config: Settings, folder: Path) -> "wandb.Run | None":
        os.environ.setdefault("WANDB_SILENT", "true")
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # offline means nothing is sent
        mode: Literal["online", "offline", "disabled"] = "offline"
        with _never_fatal():
            import wandb

            # `wandb offline` and WANDB_MODE are the user's word too, and `auto` heeds them.
            wanted = wandb.setup().settings.mode if self.mode == "auto" else self.mode
            if wanted == "disabled":
                return None
            if wanted == "online" and wandb.login(prompt=False, verify=False):
                mode = "online"
        if self.mode == "online" and mode != "online":
            raise UserError(
                "wandb.mode=online needs an account. Run `wandb login`, or use offline."
            )

        with _never_fatal():
            run = wandb.init(
                project=self.project,
                entity=self.entity,
                group=self.group,
                name=name,
                job_type=kind,
                config=config,
                dir=folder,
                mode=mode,
                reinit="create_new",
                settings=wandb.Settings(console="off", finish_timeout=_SECONDS_FOR_UPLOAD),
            )
            log.info("W&B: %s", run.url if mode == "online" else "logging offline")
            return run
        return None
