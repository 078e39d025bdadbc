"""Reads the command line as people type it, and puts it as Hydra needs it."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from hydra._internal.utils import get_args_parser
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig

from ife.records import UserError
from ife.run.config import composed

_GROUPS = ("model.", "corpus.", "mode.", "optimizer.", "study.")


def parsed(override: str) -> Override:
    return OverridesParser.create().parse_overrides([override])[0]


def depends_on_choices(override: str) -> bool:
    """Whether it sets a key that one job of a sweep may have and another lack."""
    return override.startswith((*_GROUPS, "optimizer="))


def with_model_named(
    overrides: Sequence[str], compose: Callable[[list[str]], DictConfig]
) -> list[str]:
    """`model=` takes a hub id or a folder, unless there is a config of that name."""
    choice = next((each for each in reversed(overrides) if each.startswith("model=")), None)
    if not choice or parsed(choice).is_sweep_override():
        return list(overrides)
    name = str(parsed(choice).value())
    if "/" in name or (name and Path(name).is_dir()):
        try:
            compose([choice, *(each for each in overrides if each.startswith("hydra.searchpath"))])
        except MissingConfigException, ValueError:  # the second for a number
            if any(each.startswith("model.name=") for each in overrides):
                raise UserError(f"{choice} names the model already. Remove model.name.") from None
            others = [each for each in overrides if not each.startswith("model=")]
            named = f"model.name={QuotedString(name, Quote.single).with_quotes()}"
            return ["model=hf", named, *others]
    return list(overrides)


def command_line(config_name: str) -> list[str]:
    """Hydra composes one config before a sweep begins, and it may lack a key that some jobs have.

    It leaves swept keys out of that one, so such a setting becomes a sweep over its one value.
    """
    given = get_args_parser().parse_args()
    compose = partial(composed, config_dir=given.config_dir, name=given.config_name or config_name)
    overrides = with_model_named(given.overrides, compose)
    settings = [o for o in overrides if depends_on_choices(o) and not parsed(o).is_sweep_override()]
    is_sweep = given.multirun
    if settings and not (is_sweep or given.help or given.cfg or given.info):
        choices = [o for o in overrides if o not in settings and not parsed(o).is_sweep_override()]
        if given.config_dir or any(o.startswith(("experiment=", "hydra.mode=")) for o in choices):
            with suppress(HydraException):  # Hydra is about to name it
                is_sweep = compose(choices).hydra.mode == RunMode.MULTIRUN
    if is_sweep:
        overrides = [_as_sweep(each) if each in settings else each for each in overrides]
    flags = [each for each in sys.argv[1:] if each not in given.overrides]
    return [*overrides, *flags]


def _as_sweep(setting: str) -> str:
    key, _, value = setting.partition("=")
    return f"{key}=choice({value or repr(value)})"
