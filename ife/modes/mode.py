"""What every mode provides."""

import inspect
from abc import abstractmethod
from collections.abc import Generator, Sequence
from hashlib import sha256
from itertools import islice
from typing import Any

from pydantic import BaseModel

from ife.records import Corpus, Need, TokenScores, Unit, UnitScores

type Batches = Generator[list[UnitScores]]


class Mode(BaseModel, extra="forbid", strict=True, frozen=True, allow_inf_nan=False):
    """Its fields are the settings in its YAML file."""

    name: str

    @property
    def need(self) -> Need:
        """`score` gets any `Model` if it needs only scores, and otherwise a `LanguageModel`."""
        return Need.SCORES

    def key(self, corpus: Corpus) -> dict[str, Any]:
        """All that affects a score. run.json records it, and the store reuses scores by it."""
        key, score = self.model_dump(mode="json"), type(self).score
        if not score.__module__.startswith("ife."):  # a user's code may change from run to run
            key["code"] = sha256(inspect.getsource(score).encode()).hexdigest()
        return key

    @abstractmethod
    def score(self, model: Any, units: Sequence[Unit], corpus: Corpus) -> Batches:
        """Yields each unit's scores once, in any order, and leaves the model as it was.

        `units` are those of the corpus that are left to this process.
        """


def in_batches(units: Sequence[Unit], characters: int) -> list[list[Unit]]:
    """In alphabetical order, so that primes that begin alike share a tree."""
    batches: list[list[Unit]] = []
    spent = float("inf")
    for unit in sorted(units, key=lambda unit: unit.prime):
        if spent >= characters:
            batches.append([])
            spent = 0
        batches[-1].append(unit)
        spent += len(unit.prime) + sum(map(len, unit.targets))
    return batches


def by_unit(
    batch: Sequence[Unit], scores: Sequence[TokenScores], with_primes: bool
) -> list[UnitScores]:
    """`scores` has each unit's targets, `with_primes` after the prime of a unit that has one."""
    remaining = iter(scores)
    divided = []
    for unit in batch:
        prime = next(remaining) if with_primes and unit.prime else None
        divided.append(UnitScores(unit, list(islice(remaining, len(unit.targets))), prime))
    return divided
