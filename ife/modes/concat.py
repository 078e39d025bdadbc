"""The prime stands in the context, and no weight changes."""

from collections.abc import Sequence

from ife.backends.model import Model
from ife.modes.mode import Batches, Mode, by_unit, in_batches
from ife.records import Corpus, Request, Unit, as_one_text


class Concat(Mode, frozen=True):
    def score(self, model: Model, units: Sequence[Unit], corpus: Corpus) -> Batches:
        batches = in_batches(units, model.characters_per_batch)
        requests = ([r for unit in batch for r in in_context(unit)] for batch in batches)
        with model.fixed_weights():
            for batch, scores in zip(batches, model.score_each(requests), strict=True):
                yield by_unit(batch, scores, with_primes=True)


UNPRIMED = Concat(name="unprimed")
"""For units with no prime. Every mode shares these scores."""


def in_context(unit: Unit) -> list[Request]:
    context = as_one_text(unit.prime)
    # The prime is a prefix of its trials, so its own log-prob adds next to nothing to the tree.
    own = [Request(context)] if context else []
    return own + [Request(target, context) for target in unit.targets]
