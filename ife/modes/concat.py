"""The prime stands in the context, and no weight changes."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

from pydantic import BaseModel

from ife.backends.model import Model
from ife.modes.mode import Deliver, by_unit, in_batches
from ife.records import Corpus, Need, Request, Unit, as_one_text


class Concat(BaseModel, extra="forbid", frozen=True):
    need: ClassVar[Need] = Need.SCORES
    changes_weights: ClassVar[bool] = False
    scores_primes: ClassVar[bool] = True

    def describe(self, layers: int | None = None) -> dict[str, Any]:
        return {"name": "concat"}

    def identity(self) -> dict[str, Any]:
        return self.describe()

    def for_corpus(self, corpus: Corpus) -> Self:
        return self

    def requests(self, unit: Unit) -> list[Request]:
        context = as_one_text(unit.prime)
        # The prime is a prefix of its trials, so its own log-prob adds next to nothing to the tree.
        own = [Request(context)] if context else []
        return own + [Request(target, context) for target in unit.targets]

    def cost(self, unit: Unit) -> float:
        return len(unit.prime) + sum(map(len, unit.targets))

    def run(self, model: Model, units: Sequence[Unit], deliver: Deliver) -> None:
        batches = in_batches(units, self.cost, model.characters_per_batch)
        requests = ([r for unit in batch for r in self.requests(unit)] for batch in batches)
        with model.fixed_weights():
            for batch, scores in zip(batches, model.score_each(requests), strict=True):
                deliver(by_unit(batch, scores))
