"""Composes a job's config through Hydra, and turns it into checked settings."""

import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import (
    HydraException,
    InstantiationException,
    MissingConfigException,
    OverrideParseException,
)
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException, UnsupportedValueType
from pydantic import ValidationError

from ife.records import UserError, gist

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries conf/ inside the package; a checkout has it beside.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"

_KEYS = {"seed", "check", "corpus", "wandb", "store", "optimizer", "mode", "study", "model"}
_SEE_HELP = "`python -m ife.run --help` lists the settings."


def compose_job(
    choices: Mapping[str, str] = frozendict(),
    settings: Mapping[str, Any] = frozendict(),
    config_dir: str | PathLike[str] | None = None,
) -> DictConfig:
    """As the command does. `choices` are by group, and `settings` by keys such as mode.steps."""
    try:
        config = composed([f"{group}={choice}" for group, choice in choices.items()], config_dir)
        refuse_shadowed_choices(config.hydra)
        for key, values in (config.hydra.sweeper.params or {}).items():
            if key not in {*choices, *settings, "model"}:
                raise UserError(
                    f"This experiment sweeps {key} over {values}, and a call runs one job. Give "
                    f"{key} one of its values in each call."
                )
        OmegaConf.set_struct(config, False)
        del config.hydra
        for key, value in settings.items():
            OmegaConf.update(config, key, _literal(value), merge=False)
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        raise UserError(explain_config_error(error)) from error
    return config


def composed(
    overrides: Sequence[str], config_dir: str | PathLike[str] | None = None, name: str = "config"
) -> DictConfig:
    if config_dir:
        if not (folder := Path(config_dir).expanduser().resolve()).is_dir():
            raise UserError(f"There is no folder of configs at {config_dir}. Check the path.")
        place = folder.as_posix().replace("'", "\\'")
        overrides = [*overrides, f"hydra.searchpath=['file://{place}']"]
    callers = GlobalHydra.instance().hydra  # their own program may be a Hydra application
    GlobalHydra.instance().clear()
    try:
        with initialize_config_dir(str(CONF), version_base="1.3"):
            return compose(name, list(overrides), return_hydra_config=True)
    finally:
        GlobalHydra.instance().hydra = callers


def _literal(value: Any) -> Any:
    """Text from Python is never an interpolation, and numpy's numbers are numbers."""
    if isinstance(value, str | PathLike):
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", str(value))
    return value.tolist() if hasattr(value, "tolist") else value


def resolved(config: DictConfig) -> dict[str, Any]:
    try:
        values: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise UserError(explain_config_error(error)) from error
    if unknown := values.keys() - _KEYS:
        raise UserError(f"{min(unknown)} is not a setting. Remove it.")
    if type(values["seed"]) is not int or not 0 <= values["seed"] < 2**63:
        raise UserError(f"seed={values['seed']}: it should be a whole number, 0 or more.")
    return dict(values)


def build(config: DictConfig, group: str) -> Any:
    if not isinstance(config[group], DictConfig) or "_target_" not in config[group]:
        raise UserError(f"{group}={config[group]} is not a choice of {group}. See --help for them.")
    try:
        return instantiate(config[group], _convert_="all")
    except (InstantiationException, OmegaConfBaseException) as error:
        if isinstance(error.__cause__, ValidationError):
            raise UserError(explain_invalid(group, error.__cause__)) from error
        if isinstance(error.__cause__, UserError):
            raise error.__cause__ from None
        raise UserError(explain_config_error(error)) from error


def refuse_shadowed_choices(hydra: Any) -> None:
    """Hydra silently prefers a built-in config to a user's of the same name."""
    sources = [s.path for s in hydra.runtime.config_sources if "command-line" in s.provider]
    for folder in {Path(path.removeprefix("file://")) for path in sources} - {CONF}:
        for name in (f"{group}/{choice}.yaml" for group, choice in hydra.runtime.choices.items()):
            if (folder / name).exists() and (CONF / name).exists():
                raise UserError(f"{folder / name} has a built-in config's name. Rename it.")


def explain_config_error(error: Exception) -> str:
    first_line = gist(error)
    if isinstance(error, OSError) and not isinstance(error, MissingConfigException):
        return f"{first_line}. Check the path, its permissions and the free space."
    if isinstance(error, MissingConfigException) and error.options:
        group, _, choice = (error.missing_cfg_file or "").rpartition("/")
        more = ", or give a folder or a hub id such as EleutherAI/pythia-70m" * (group == "model")
        return f"There is no {group}={choice}. Choose from {', '.join(error.options)}{more}."
    if isinstance(error, MissingMandatoryValue):
        return f"{error.full_key} has no value. Add {error.full_key}=... to the settings."
    if isinstance(error, UnsupportedValueType):
        return f"{error.full_key}: {first_line}. Give text, a number or a list."
    if isinstance(error, OverrideParseException):
        return (
            f"Cannot read {error.override!r} as key=value. Quote a value that has special "
            "characters twice, as in \"corpus.path='my (1).csv'\"."
        )
    if unknown := re.match(r"Could not override '(.+?)'", first_line):
        return f"{unknown[1]} is not a setting of the chosen model, mode or corpus. {_SEE_HELP}"
    if ambiguous := re.match(r"Ambiguous value for argument '(.+)'", first_line):
        return f"{ambiguous[1]} lists several values. Add -m to sweep over them."
    return f"{first_line}. {_SEE_HELP}"


def explain_invalid(group: str, error: ValidationError) -> str:
    problem = error.errors()[0]
    key = ".".join([group, *map(str, problem["loc"][:1])])
    if problem["type"] == "extra_forbidden":
        return f"{key} is not a setting. {_SEE_HELP}"
    if problem["type"] == "missing":
        return f"{key} has no value. Give it one."
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    where = f"{key}={problem['input']}" if problem["loc"] else group
    return f"{where}: {reason.rstrip('.')}."
