"""The prime stands in the context, and no weight changes."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, ClassVar

from pydantic import BaseModel

from ife.backends.model import Model
from ife.modes.mode import Deliver
from ife.records import Need, Request, TokenScores, Unit, UnitScores


class Concat(BaseModel, extra="forbid", frozen=True):
    need: ClassVar[Need] = Need.SCORES
    changes_weights: ClassVar[bool] = False

    def describe(self) -> dict[str, Any]:
        return {"name": "concat"}

    def identity(self) -> dict[str, Any]:
        return self.describe()

    def requests(self, unit: Unit) -> list[Request]:
        # The prime is a prefix of its trials, so its own log-prob adds next to nothing to the tree.
        own = [Request(unit.prime)] if unit.prime else []
        return own + [Request(target, unit.prime) for target in unit.targets]

    def cost(self, unit: Unit) -> float:
        return len(unit.prime) + sum(map(len, unit.targets))

    def run(self, model: Model, units: Sequence[Unit], deliver: Deliver) -> None:
        if not units:
            return
        batches = list(self._batches(units, model.characters_per_batch))
        requests = ([r for unit in batch for r in self.requests(unit)] for batch in batches)
        with model.fixed_weights():
            for batch, scores in zip(batches, model.score_each(requests), strict=True):
                remaining = iter(scores)
                deliver([_unit_scores(unit, remaining) for unit in batch])

    def _batches(self, units: Sequence[Unit], characters: int) -> Iterator[list[Unit]]:
        """In alphabetical order, so that primes that begin alike share a tree."""
        batch: list[Unit] = []
        cost = 0.0
        for unit in sorted(units, key=lambda unit: unit.prime):
            batch.append(unit)
            cost += self.cost(unit)
            if cost >= characters:
                yield batch
                batch, cost = [], 0
        if batch:
            yield batch


def _unit_scores(unit: Unit, scores: Iterator[TokenScores]) -> UnitScores:
    prime = next(scores) if unit.prime else None
    return UnitScores(unit, list(islice(scores, len(unit.targets))), prime)
