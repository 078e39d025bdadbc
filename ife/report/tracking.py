"""One Weights & Biases run for each job, and one that compares a sweep's jobs."""

import json
import logging
import os
import ssl
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Literal
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pandas as pd
from pydantic import BaseModel
lazy import wandb

from ife.records import ANSWER, Diverged, UserError
from ife.report.findings import Findings
from ife.runs.files import LOGS, RECORD
from ife.runs.folder import RunFolder
from ife.runs.labels import Settings, settings_of
from ife.runs.sharing import shareable

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_PROGRESS = 5
_SECONDS_TO_ANSWER = 5  # W&B itself would try for 90, in every job
_SECONDS_FOR_UPLOAD = 300  # or an outage would hold up a sweep for ever
_MOST_TABLE_ROWS = 5000  # a longer table is slow to log, and is in the artifact
_WITHOUT_SENTENCES = ("fits.", "regression.", "region_effects.", "probes.", "vector_map.")
# W&B would otherwise record the host, the user, the command line, and paths on this machine.
_ANONYMOUS: dict[str, Any] = {
    "host": "",
    "x_disable_meta": True,
    "x_disable_machine_info": True,
    "x_save_requirements": False,
    "disable_git": True,
    "disable_code": True,
    "disable_job_creation": True,
    "console": "off",
}


@contextmanager
def _never_fatal() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the run folder holds every result, so the job goes on
        log.warning("W&B failed, and the job goes on without it: %s", error)


@cache
def _is_reachable(url: str, proxy: str | None) -> bool:
    """Asked once in a process, and on a thread, since no timeout covers looking up a name."""
    answered = threading.Event()

    def ask() -> None:
        opener = build_opener(ProxyHandler({"https": proxy} if proxy else None))
        try:
            opener.open(url, timeout=_SECONDS_TO_ANSWER).close()
        except OSError as error:  # any answer will do, and W&B has certificates of its own
            reason = getattr(error, "reason", None)
            if not (isinstance(error, HTTPError) or isinstance(reason, ssl.SSLError)):
                return
        answered.set()

    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    thread.join(_SECONDS_TO_ANSWER)
    if not (is_reachable := answered.is_set()):
        log.warning("W&B cannot be reached, so runs are logged offline. `wandb sync` uploads them.")
    return is_reachable


@contextmanager
def _staging_in(folder: Path) -> Iterator[None]:
    """W&B copies the tables that it is to upload, by default into the home folder for good."""
    if "WANDB_DATA_DIR" in os.environ:
        yield
        return
    os.environ["WANDB_DATA_DIR"] = str(folder.resolve() / "wandb")
    try:
        yield
    finally:
        del os.environ["WANDB_DATA_DIR"]


class Tracker:
    def __init__(self, run: wandb.Run | None, may_send_stimuli: bool) -> None:
        self._run, self._may_send_stimuli = run, may_send_stimuli
        self._last_progress = time.monotonic()

    def progress(self, done: int, total: int) -> None:
        is_due = time.monotonic() - self._last_progress > _SECONDS_BETWEEN_PROGRESS
        if self._run and (is_due or done == total):
            self._last_progress = time.monotonic()
            with _never_fatal():
                self._run.log({"progress/trials": done, "progress/fraction": done / total})

    def findings(self, findings: Findings, run: RunFolder) -> None:
        if not self._run:
            return
        # trials.csv is only a larger copy of trials.parquet.
        names = [n for n in run.record["files"] if n not in (*LOGS, "trials.csv")]
        record = shareable(run.record)
        if not (self._may_send_stimuli or run.record["corpus"]["is_built_in"]):
            # A task's groups are sentences, and its figures name them.
            is_task = run.record["corpus"]["structures"] == [ANSWER]
            safe = _WITHOUT_SENTENCES + (() if is_task else ("groups.csv", "figures/"))
            by_factor = "figures/priming."  # a factor's levels may be sentences too
            names = [n for n in names if n.startswith(safe) and not n.startswith(by_factor)]
            record.pop("limited_to", None)
        images = [name for name in names if name.endswith(".png")]
        with _never_fatal():
            self._run.config.update(settings_of(run.record), allow_val_change=True)
            self._run.log(
                findings.numbers
                | {name.removesuffix(".png"): wandb.Image(run.path / name) for name in images}
                | {
                    name: wandb.Table(dataframe=table)
                    for name, table in findings.tables.items()
                    if f"{name}.csv" in names and len(table) <= _MOST_TABLE_ROWS
                }
            )
        files = [run.path / name for name in names if not name.startswith("figures/")]
        self._upload("results", files, record)

    def comparison(
        self, tables: dict[str, pd.DataFrame], files: Sequence[Path], has_stimuli: bool
    ) -> None:
        """The first of `files` is the dashboard, which may quote sentences."""
        if not self._run:
            return
        with _never_fatal():
            logged: dict[str, Any] = {n: wandb.Table(dataframe=t) for n, t in tables.items()}
            if has_stimuli and not self._may_send_stimuli:
                files = files[1:]
            else:
                logged["dashboard"] = wandb.Html(files[0].read_text("utf-8"), inject=False)
            self._run.log(logged)
        self._upload("comparison", files)

    def _upload(self, kind: str, files: Sequence[Path], record: Any = None) -> None:
        assert self._run
        with _never_fatal():
            artifact = wandb.Artifact(f"{kind}-{self._run.id}", type=kind)
            for path in files:
                artifact.add_file(str(path.absolute()), skip_cache=True, policy="immutable")
            if record:
                with artifact.new_file(RECORD) as file:
                    json.dump(record, file, indent=2)
            self._run.log_artifact(artifact)


class Tracking(BaseModel, extra="forbid", frozen=True, coerce_numbers_to_str=True):
    mode: Literal["auto", "online", "offline", "disabled"]
    project: str
    entity: str | None
    group: str | None
    stimuli: bool

    @contextmanager
    def start(self, name: str, kind: str, config: Settings, folder: Path) -> Iterator[Tracker]:
        run = None if self.mode == "disabled" else self._new_run(name, kind, config, folder)
        status = "failed"
        try:
            with _staging_in(folder):
                yield Tracker(run, self.stimuli)
            status = "finished"
        except Diverged:
            status = "diverged"
            raise
        finally:
            if run:
                with _never_fatal():
                    run.summary["status"] = status
                    run.finish(int(status != "finished"))

    def _new_run(self, name: str, kind: str, config: Settings, folder: Path) -> wandb.Run | None:
        os.environ.setdefault("WANDB_SILENT", "true")
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # offline means nothing is sent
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
            server = wandb.setup().settings
            if mode == "online" and not _is_reachable(server.base_url, server.https_proxy):
                mode = "offline"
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
                settings=wandb.Settings(finish_timeout=_SECONDS_FOR_UPLOAD, **_ANONYMOUS),
            )
            log.info("W&B: %s", run.url if mode == "online" else "logging offline")
            return run
        return None
