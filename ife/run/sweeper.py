"""Hydra's sweeper for ife: which jobs a sweep has, and going on when one of them is killed."""

import logging
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import BrokenExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf
lazy from submitit import SlurmJob

from ife.records import UserError
from ife.run.overrides import depends_on_choices, parsed, with_model_named
from ife.run.sweep import SweepSummary
from ife.runs.sharing import shareable

log = logging.getLogger(__name__)

# Slurm refuses two ways of asking for one thing, so what conf/ asks for gives way to the user's.
_RIVALS = {
    "gpus_per_node": ("gres", "gpus", "gpus_per_task"),
    "cpus_per_task": ("cpus_per_gpu",),
    "mem_gb": ("mem_per_cpu", "mem_per_gpu"),
}


class JobSweeper(Sweeper):
    """Every combination, where a setting applies to the jobs that have it. Equal jobs run once."""

    config: DictConfig
    hydra_context: HydraContext

    def __init__(self, max_batch_size: int | None, params: Mapping[str, str] | None) -> None:
        self._max_batch_size = max_batch_size
        self._params = [f"{key}={values}" for key, values in (params or {}).items()]
        self._swept: list[dict[str, Any]] = []

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        drop_rival_requests(config.hydra)
        self.config, self.hydra_context = config, hydra_context
        job = partial(task_function, swept=self._swept)  # type: ignore[call-arg]
        self.launcher = Plugins.instance().instantiate_launcher(hydra_context, job, config)
        callbacks = hydra_context.callbacks.callbacks
        self._summary = next((c for c in callbacks if isinstance(c, SweepSummary)), SweepSummary())

    def sweep(self, arguments: list[str]) -> None:
        parser = OverridesParser.create(config_loader=self.hydra_context.config_loader)
        overrides = parser.parse_overrides([*self._params, *arguments])
        (combinations,) = BasicSweeper.split_arguments(overrides, None)
        jobs = self._distinct_jobs(combinations)
        common = set.intersection(*map(set, combinations))
        for number, typed in enumerate(jobs):
            varied = [parsed(each) for each in typed if each not in common]
            self._swept.append(shareable({each.key_or_group: each.value() for each in varied}))
            self._summary.planned[number] = list(typed)

        folder = Path(self.config.hydra.sweep.dir)
        folder.mkdir(parents=True, exist_ok=True)
        OmegaConf.save(self.config, folder / "multirun.yaml")
        everything, size = list(jobs.values()), self._max_batch_size or len(jobs)
        for first in range(0, len(jobs), size):
            self._launch(everything[first : first + size], first)

    def _distinct_jobs(self, combinations: list[list[str]]) -> dict[tuple[str, ...], list[str]]:
        """From each job's overrides as they were typed, to those that Hydra gets."""
        compose = partial(self.hydra_context.config_loader.load_sweep_config, self.config)

        @cache
        def job_of(*typed: str) -> tuple[list[str], dict[str, Any]]:
            overrides = with_model_named(typed, compose)
            values: Any = OmegaConf.to_container(compose(overrides))
            return overrides, {key: value for key, value in values.items() if key != "hydra"}

        jobs, seen, used = {}, [], set[str]()
        for typed in combinations:
            choices = [o for o in typed if not depends_on_choices(o) or o.startswith("optimizer=")]
            _, config = job_of(*choices)
            own = [o for o in typed if _applies(o, config)]
            used.update(map(_key, own))
            overrides, config = job_of(*own)
            if config not in seen:
                seen.append(config)
                jobs[tuple(own)] = overrides
        if unused := [key for key in map(_key, combinations[0]) if key not in used]:
            remedy = "`python -m ife.run --help` lists the settings."
            remedy = "Did you mean mode=finetune?" if "optimizer" in unused[0] else remedy
            raise UserError(f"{unused[0]} is not a setting of any job of this sweep. {remedy}")
        return jobs

    def _launch(self, jobs: Sequence[list[str]], first: int) -> None:
        assert self.launcher
        earlier = _slurm_jobs(self.config.hydra.launcher)
        try:
            self.launcher.launch(jobs, initial_job_idx=first)
        except BrokenExecutor:  # joblib then ends every worker, and cannot say which one died
            if len(jobs) == 1:
                return
            log.warning("The system killed a worker. The jobs that were under way go on alone.")
            notes = self._summary.notes(self.config)
            reached = max([first, *notes]) - first + 1
            for number, job in enumerate(jobs[:reached], first):
                if number not in notes or notes[number]["status"] == SweepSummary.KILLED:
                    self._launch([job], number)
            if jobs[reached:]:
                self._launch(jobs[reached:], first + reached)
        except RuntimeError:  # submitit gives up at the first lost task, while the others run on
            if not (submitted := _slurm_jobs(self.config.hydra.launcher) - earlier):
                raise
            for name in submitted:
                SlurmJob[Any](self.config.hydra.launcher.submitit_folder, name).wait()


def register_sweeper() -> None:
    """Hydra wants it in `hydra_plugins`. Installed there, it would load in all Hydra programs."""
    JobSweeper.__module__ = "hydra_plugins.ife"
    sys.modules[JobSweeper.__module__] = sys.modules[__name__]
    Plugins.instance().register(JobSweeper)


def _key(override: str) -> str:
    return override.partition("=")[0]


def _applies(override: str, config: Any) -> bool:
    if override.lstrip("+").startswith("optimizer") and "optimizer" not in config["mode"]:
        return False
    if not depends_on_choices(override):
        return True
    for name in _key(override).split("."):
        if not isinstance(config, dict):  # a list or an interpolation, which Hydra will judge
            break
        if name not in config:
            return False
        config = config[name]
    return True


def _slurm_jobs(launcher: DictConfig) -> set[str]:
    if not launcher["_target_"].endswith("SlurmLauncher"):
        return set()
    ending = "_submitted.pkl"
    folder = Path(launcher.submitit_folder.partition("%")[0] + "any").parent
    return {path.name.removesuffix(ending) for path in folder.rglob(f"*{ending}")}


def drop_rival_requests(hydra: DictConfig) -> None:
    further = hydra.launcher.get("additional_parameters") or {}
    asked = {k.replace("-", "_"): v for k, v in [*hydra.launcher.items(), *further.items()] if v}
    if "gpu" not in asked.get("gres", ""):  # a scratch disk, say
        asked.pop("gres", None)
    typed = set(map(_key, hydra.overrides.hydra))
    for key, rivals in _RIVALS.items():
        if asked.keys() & rivals and f"hydra.launcher.{key}" not in typed:
            hydra.launcher[key] = None
