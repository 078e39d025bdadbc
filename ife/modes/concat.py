"""The prime stands in the context, and no weight changes."""

from collections.abc import Iterator, Sequence
from heapq import nlargest
from itertools import islice
from typing import Any

from pydantic import BaseModel

from ife.backends.language_model import LanguageModel
from ife.modes.mode import Deliver
from ife.records import Request, Unit, UnitScores

_TRIALS_PER_BATCH = 4096


class Concat(BaseModel, extra="forbid", frozen=True):
    @property
    def needs_float32(self) -> bool:
        return False

    def describe(self) -> dict[str, Any]:
        return {"name": "concat"}

    def run(self, model: LanguageModel, units: Sequence[Unit], deliver: Deliver) -> None:
        # A trial too long for the model is refused now, not when its turn comes.
        longest = (Request(max(unit.targets, key=len), unit.prime) for unit in units)
        model.encoder.encode(nlargest(8, longest, key=lambda r: len(r.context) + len(r.text)))

        batches = list(_batches(units))
        requests = ([r for unit in batch for r in _requests(unit)] for batch in batches)
        with model.fixed_weights():
            for batch, token_logps in zip(batches, model.score_each(requests), strict=True):
                logps = (float(values.sum()) for values in token_logps)
                deliver([_unit_scores(unit, logps) for unit in batch])


def _requests(unit: Unit) -> list[Request]:
    # The prime is a prefix of its trials, so its own log-prob adds next to nothing to the tree.
    return [Request(unit.prime), *(Request(target, unit.prime) for target in unit.targets)]


def _unit_scores(unit: Unit, logps: Iterator[float]) -> UnitScores:
    prime_logp, *target_logps = islice(logps, 1 + len(unit.targets))
    return UnitScores(unit, tuple(target_logps), prime_logp)


def _batches(units: Sequence[Unit]) -> Iterator[list[Unit]]:
    """In alphabetical order, so that primes that begin alike share a tree."""
    batch: list[Unit] = []
    trials = 0
    for unit in sorted(units, key=lambda unit: unit.prime):
        batch.append(unit)
        trials += len(unit.targets)
        if trials >= _TRIALS_PER_BATCH:
            yield batch
            batch, trials = [], 0
    if batch:
        yield batch
