"""What every mode provides."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

from ife.backends.language_model import LanguageModel
from ife.records import Unit, UnitScores

Deliver: TypeAlias = Callable[[Sequence[UnitScores]], None]


class Mode(Protocol):
    @property
    def needs_float32(self) -> bool: ...

    def describe(self) -> dict[str, Any]:
        """The mode's name and settings as they take effect, for run.json."""
        ...

    def run(self, model: LanguageModel, units: Sequence[Unit], deliver: Deliver) -> None:
        """Deliver each unit's scores once, in any order, and leave the model as it was."""
        ...
