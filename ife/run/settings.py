"""Turns a composed config into checked settings, before any model loads."""

from pathlib import Path
from typing import Any

from hydra.conf import HydraConf
from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import ValidationError

from ife.pipeline.post import launched_processes
from ife.records import UserError, explain_invalid
from ife.run.mistakes import explain_config_error

# Those that need no torch come first, so that their mistakes are named at once.
_GROUPS = ("corpus", "wandb", "store", "optimizer", "mode", "study", "model")


def build_groups(config: DictConfig) -> dict[str, Any]:
    try:
        values: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise UserError(explain_config_error(error)) from error
    if unknown := values.keys() - {*_GROUPS, "seed"}:
        raise UserError(f"{min(unknown)} is not a setting. Remove it.")
    if type(values["seed"]) is not int or not 0 <= values["seed"] < 2**63:
        raise UserError(f"seed={values['seed']}: it should be a whole number, 0 or more.")
    unused = () if "optimizer" in values["mode"] else ("optimizer",)  # it would import torch
    return {group: build_group(group, values[group]) for group in _GROUPS if group not in unused}


def refuse_shadowed_choices(hydra: HydraConf) -> None:
    """Hydra silently prefers a built-in config to a user's of the same name."""
    folders = [Path(s.path) for s in hydra.runtime.config_sources if s.provider == "command-line"]
    built_in = next(Path(s.path) for s in hydra.runtime.config_sources if s.provider == "main")
    for group, choice in hydra.runtime.choices.items():
        name = f"{group}/{choice}.yaml"
        for folder in folders:
            if (folder / name).exists() and (built_in / name).exists() and folder != built_in:
                raise UserError(f"{folder / name} has a built-in config's name. Rename it.")


def refuse_rival_processes(hydra: HydraConf) -> None:
    """Ways of launching in which several processes would each run the whole job."""
    launcher = hydra.launcher
    if launched_processes() > 1 and not launcher["_target_"].endswith("BasicLauncher"):
        raise UserError(
            "hydra/launcher starts processes of its own. Run it with python -m ife.run, not with "
            "accelerate launch or torchrun."
        )
    if launcher.get("nodes", 1) * launcher.get("tasks_per_node", 1) > 1:
        raise UserError(
            "A submitted job is one process. Set hydra.launcher.nodes and tasks_per_node to 1; "
            "for several GPUs, raise gpus_per_node and use model.device_map=auto."
        )


def build_group(group: str, values: Any) -> Any:
    if not isinstance(values, dict) or "_target_" not in values:
        raise UserError(f"{group}={values} is not a choice of {group}. See --help for them.")
    try:
        return instantiate(values, _convert_="all")
    except InstantiationException as error:
        cause = error.__cause__
        if isinstance(cause, ValidationError):
            raise UserError(explain_invalid(group, cause)) from error
        if isinstance(cause, UserError):
            raise cause from None
        raise UserError(explain_config_error(error)) from error
