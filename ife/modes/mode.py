"""What every mode provides."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

from ife.records import Need, Request, Unit, UnitScores

Deliver: TypeAlias = Callable[[Sequence[UnitScores]], None]


class Mode(Protocol):
    @property
    def need(self) -> Need:
        """`run` gets a `LanguageModel`, or any `Model` if it needs only scores."""
        ...

    @property
    def changes_weights(self) -> bool:
        """If so, the job also measures drift."""
        ...

    def describe(self) -> dict[str, Any]:
        """The mode's name and settings as they take effect, for run.json."""
        ...

    def identity(self) -> dict[str, Any]:
        """All about the mode that affects a score. Stored scores are reused only if it is equal."""
        ...

    def requests(self, unit: Unit) -> list[Request]:
        """The texts that the model will read for this unit."""
        ...

    def cost(self, unit: Unit) -> float:
        """In characters that pass once through the model."""
        ...

    def run(self, model: Any, units: Sequence[Unit], deliver: Deliver) -> None:
        """Deliver each unit's scores once, in any order, and leave the model as it was."""
        ...
