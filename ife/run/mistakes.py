"""Puts a mistake in the configuration into one line."""

import re
import sys

from hydra.errors import MissingConfigException, OverrideParseException
from omegaconf.errors import MissingMandatoryValue

from ife.records import gist

_SEE_HELP = "`python -m ife.run --help` lists the settings."


def show_error(message: str) -> None:
    print(f"Error: {message}", file=sys.stderr, flush=True)


def explain_config_error(error: Exception) -> str:
    first_line = gist(error)
    if isinstance(error, OSError) and not isinstance(error, MissingConfigException):
        return f"{first_line}. Check the path, its permissions and the free space."
    if isinstance(error, MissingConfigException) and error.options:
        group, _, choice = (error.missing_cfg_file or "").rpartition("/")
        return f"There is no {group}={choice}. Choose from {', '.join(error.options)}."
    if isinstance(error, MissingMandatoryValue):
        return f"{error.full_key} has no value. Add {error.full_key}=... to the command."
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
