"""What every mode provides."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any, Protocol, TypeAlias

from ife.records import Corpus, Need, Request, TokenScores, Unit, UnitScores

Deliver: TypeAlias = Callable[[Sequence[UnitScores]], None]


class Measurement(Protocol):
    """Something that the model does for each unit, and whose results are stored."""

    @property
    def need(self) -> Need:
        """`run` gets a `LanguageModel`, or any `Model` if it needs only scores."""
        ...

    @property
    def changes_weights(self) -> bool:
        """If so, the job also measures drift."""
        ...

    def identity(self) -> dict[str, Any]:
        """Its `name` and all else that affects a score. Stored scores are reused if it is equal."""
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


class Mode(Measurement, Protocol):
    @property
    def scores_primes(self) -> bool:
        """Whether it delivers each prime's own scores. If not, they are scored apart."""
        ...

    def describe(self, layers: int | None = None) -> dict[str, Any]:
        """Its name and settings as they take effect, in a model of this depth, for run.json."""
        ...

    def for_corpus(self, corpus: Corpus) -> "Mode":
        """A chance to learn what it must know of the whole corpus, before that is divided."""
        ...


def in_batches(
    units: Sequence[Unit], cost: Callable[[Unit], float], limit: int
) -> list[list[Unit]]:
    """In alphabetical order, so that primes that begin alike share a tree."""
    batches: list[list[Unit]] = []
    spent = float("inf")
    for unit in sorted(units, key=lambda unit: unit.prime):
        if spent >= limit:
            batches.append([])
            spent = 0
        batches[-1].append(unit)
        spent += cost(unit)
    return batches


def by_unit(batch: Sequence[Unit], scores: Sequence[TokenScores]) -> list[UnitScores]:
    """`scores` has each unit's prime, unless it has none, and then its targets."""
    remaining = iter(scores)
    divided = []
    for unit in batch:
        prime = next(remaining) if unit.prime else None
        divided.append(UnitScores(unit, list(islice(remaining, len(unit.targets))), prime))
    return divided
