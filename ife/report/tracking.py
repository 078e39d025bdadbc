"""One Weights & Biases run for each job."""

import logging
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

from ife.analysis.results import Results
from ife.records import UserError

if TYPE_CHECKING:
    import wandb

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_PROGRESS = 5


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

    def results(self, results: Results, figures: Mapping[str, Path]) -> None:
        if not self._run:
            return
        import wandb

        numbers = {
            f"{statistic}/{condition}/{name}": value
            for statistic, by_condition in results.lines.items()
            for condition, fit in by_condition.items()
            for name, value in vars(fit).items()
        } | {f"priming_effect/{name}": value for name, value in vars(results.priming).items()}
        with _never_fatal():
            self._run.log(
                numbers
                | {f"figures/{name}": wandb.Image(str(path)) for name, path in figures.items()}
                | {
                    "verdict": results.verdict.ife,
                    "fits": wandb.Table(dataframe=results.fits),
                    "groups": wandb.Table(dataframe=results.groups),
                }
            )


class Tracking(BaseModel, extra="forbid", frozen=True, coerce_numbers_to_str=True):
    mode: Literal["auto", "online", "offline", "disabled"] = "auto"
    project: str = "ife"
    entity: str | None = None
    group: str | None = None

    @contextmanager
    def start(self, name: str, config: Mapping[str, Any], folder: Path) -> Iterator[Tracker]:
        run = None if self.mode == "disabled" else self._new_run(name, config, folder)
        exit_code = 1
        try:
            yield Tracker(run)
            exit_code = 0
        finally:
            if run:
                with _never_fatal():
                    run.finish(exit_code)

    def _new_run(self, name: str, config: Mapping[str, Any], folder: Path) -> "wandb.Run | None":
        os.environ.setdefault("WANDB_SILENT", "true")
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # offline means nothing is sent
        import wandb

        mode: Literal["online", "offline", "disabled"] = "offline"
        with _never_fatal():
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
                config=dict(config),
                dir=folder,
                mode=mode,
                reinit="create_new",
                settings=wandb.Settings(console="off"),
            )
            log.info("W&B: %s", run.url if mode == "online" else "logging offline")
            return run
        return None
