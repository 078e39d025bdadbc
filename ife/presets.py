"""The shipped configs, for Python code that has no Hydra."""

import pkgutil
from pathlib import Path
from typing import Any

from ife.records import UserError

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries conf/ inside the package; a checkout has it beside.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


def choices(group: str) -> list[str]:
    return sorted(path.stem for path in (CONF / group).glob("*.yaml"))


def preset(group: str, choice: str) -> dict[str, Any]:
    """Values that Hydra would fill in from elsewhere are left out."""
    import yaml

    if choice not in choices(group):
        raise UserError(f"There is no {group} '{choice}'. Choose from {', '.join(choices(group))}.")
    own = yaml.safe_load((CONF / group / f"{choice}.yaml").read_bytes())
    values: dict[str, Any] = {}
    for base in own.pop("defaults", ["_self_"]):
        if isinstance(base, str):
            values |= own if base == "_self_" else preset(group, base)
    return {k: v for k, v in values.items() if v != "???" and not str(v).startswith("${")}


def class_of(values: dict[str, Any]) -> Any:
    return pkgutil.resolve_name(values["_target_"])
