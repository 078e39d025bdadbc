"""Runs jobs under Hydra. Nothing heavy is imported until one begins, so `--help` is quick."""

import gc
import io
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ife.backends.memory import numbering_worker
from ife.records import Checked, Diverged, UserError, gist
from ife.run.config import CONF, explain_config_error, refuse_shadowed_choices
from ife.run.overrides import command_line
from ife.run.sweep import SUCCESSES, Outcome, jobs_at_once, show_error, wandb_group
from ife.run.sweeper import register_sweeper
from ife.scoring.distributed import joining_processes, launched_processes
lazy from ife.run.job import run_job, starting_run

log = logging.getLogger("ife")


def main(config_name: str) -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then leaves the wording of its errors to us
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for terminals that lack a character
    try:
        with joining_processes():  # only the first knows Hydra, so there is one folder
            register_sweeper()
            sys.argv[1:] = command_line(config_name)
            hydra.main(str(CONF), config_name, version_base="1.3")(_job)()
    except UserError as error:
        show_error(str(error))
        sys.exit(1)
    except (HydraException, OmegaConfBaseException, OSError, ValueError) as error:
        show_error(explain_config_error(error))
        sys.exit(1)
    except RuntimeError as error:  # a job's own errors never get this far
        show_error(
            f"The launcher stopped: {gist(error)}. Once that is put right, the same command goes "
            "on from what is stored."
        )
        sys.exit(1)
    except KeyboardInterrupt:
        show_error("Interrupted. The same command goes on from what is stored.")
        sys.exit(130)


def _job(config: DictConfig, swept: Sequence[dict[str, Any]] = ()) -> Outcome | None:
    """In a sweep a failure ends this job alone, and the sweep's summary sets the exit status."""
    launch = HydraConfig.get()
    try:
        outcome = Outcome("finished", _run(config, launch, swept[launch.job.num] if swept else {}))
    except Checked as found:
        outcome = Outcome("checked", found.headline)
        log.info("\n%s", found)
    except (UserError, OSError) as error:
        message = str(error) if isinstance(error, UserError) else explain_config_error(error)
        outcome = Outcome("diverged" if isinstance(error, Diverged) else "failed", message)
        show_error(message)
    except Exception as error:
        outcome = Outcome("failed", repr(error))
        log.exception("This job failed unexpectedly:")
    for handler in log.handlers[:]:
        log.removeHandler(handler)
        handler.close()

    if launch.mode == RunMode.MULTIRUN:
        gc.collect()  # frees a failed job's model before the next one loads
        return outcome
    if outcome.status not in SUCCESSES:
        sys.exit(1)
    return None


def _run(config: DictConfig, launch: Any, swept: dict[str, Any]) -> str:
    _refuse_rival_processes(launch.launcher)
    folder = Path(launch.runtime.output_dir)
    with starting_run(config, folder) as run, ExitStack() as stack:
        log.addHandler(logging.FileHandler(run.file("run.log"), encoding="utf-8"))
        log.handlers[-1].setFormatter(logging.Formatter("[%(asctime)s] %(message)s"))
        saved = {"config": config, "hydra": {"hydra": launch}, "overrides": launch.overrides.task}
        for name, content in saved.items():
            run.file(f".hydra/{name}.yaml").write_text(OmegaConf.to_yaml(content), encoding="utf-8")
        run.save(swept=swept)
        refuse_shadowed_choices(launch)
        if launch.job.chdir and config.store.dir:
            config.store.dir = str(launch.runtime.cwd / Path(config.store.dir).expanduser())
        if launch.mode == RunMode.MULTIRUN:
            config.wandb.group = wandb_group(config, launch)
            if (count := jobs_at_once(launch)) > 1:
                stack.enter_context(numbering_worker(folder.parent, count))
        is_in_turn = launch.mode == RunMode.MULTIRUN and _is_basic(launch.launcher)
        result = run_job(config, run, keeps_model=is_in_turn)
    log.info("\n%s\nReport: %s", result, folder / "report.html")
    return result.findings.headline


def _is_basic(launcher: Any) -> bool:
    """Whether it runs the jobs in this process, one after another."""
    return bool(launcher["_target_"].endswith("BasicLauncher"))


def _refuse_rival_processes(launcher: Any) -> None:
    """Ways of launching in which several processes would each run the whole job."""
    if launched_processes() > 1 and not _is_basic(launcher):
        raise UserError(
            "hydra/launcher starts processes of its own. Run it with python -m ife.run, not with "
            "accelerate launch or torchrun."
        )
    if launcher.get("nodes", 1) * launcher.get("tasks_per_node", 1) > 1:
        raise UserError(
            "A submitted job is one process. Set hydra.launcher.nodes and tasks_per_node to 1; "
            "for several GPUs, raise gpus_per_node and use model.device_map=auto."
        )
