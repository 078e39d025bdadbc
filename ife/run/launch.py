"""Runs one job under Hydra, and tells the user how it went."""

import gc
import logging
import sys
from pathlib import Path
from typing import Any

from hydra.conf import HydraConf
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from ife.pipeline.run_record import recording
from ife.records import Diverged, UserError
from ife.report.run_settings import title_of
from ife.run.mistakes import explain_config_error, show_error
from ife.run.settings import build_groups, refuse_rival_processes, refuse_shadowed_choices
from ife.run.sweep import Outcome

log = logging.getLogger("ife")


def launch(config: DictConfig) -> Outcome | None:
    """In a sweep a failure ends this job alone, and the sweep's summary sets the exit status."""
    hydra = HydraConfig.get()
    try:
        outcome = Outcome("finished", _run(config, hydra))
    except (UserError, OSError) as error:
        message = str(error) if isinstance(error, UserError) else explain_config_error(error)
        outcome = Outcome("diverged" if isinstance(error, Diverged) else "failed", message)
        show_error(message)
    except Exception as error:
        outcome = Outcome("failed", repr(error))
        log.exception("This job failed unexpectedly:")

    if hydra.mode == RunMode.MULTIRUN:
        gc.collect()  # frees a failed job's model before the next one loads
        return outcome
    if outcome.status != "finished":
        sys.exit(1)
    return None


def _run(config: DictConfig, hydra: HydraConf) -> str:
    refuse_rival_processes(hydra)
    folder = Path(hydra.runtime.output_dir)
    unresolved: Any = OmegaConf.to_container(config)
    with recording(folder, unresolved) as record:
        refuse_shadowed_choices(hydra)
        groups = build_groups(config)
        record.save(config=OmegaConf.to_container(config, resolve=True))

        from ife.pipeline.job import Job

        title = title_of(record.content)
        log.info("%s", title)
        if config.optimizer.get("lr") is not None and "optimizer" not in config.mode:
            log.warning("optimizer.lr has no effect here. Did you mean mode=finetune?")
        tracking = groups["wandb"]
        if hydra.mode == RunMode.MULTIRUN:
            tracking = tracking.for_sweep(Path(hydra.sweep.dir))
        job = Job(
            title,
            groups["study"],
            groups["corpus"],
            groups["model"],
            groups["mode"],
            groups["store"].relative_to(Path(hydra.runtime.cwd)),  # hydra.job.chdir may be on
            tracking,
            config.seed,
            _jobs_at_once(hydra),
        )
        findings = job.run(folder, record)
    log.info("\n%s\nReport: %s", findings.summary, folder / "report.html")
    return findings.headline


def _jobs_at_once(hydra: HydraConf) -> int:
    if hydra.mode != RunMode.MULTIRUN or "n_jobs" not in hydra.launcher:
        return 1
    from joblib import effective_n_jobs, parallel_config

    with parallel_config("loky"):
        return int(effective_n_jobs(hydra.launcher.n_jobs))
