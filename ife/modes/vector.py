"""The prime's hidden state is added to the target's, with no context and no change of weights."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from itertools import islice
from random import Random
from typing import Any, ClassVar, Self

import torch
from pydantic import BaseModel, Field, NonNegativeInt
from torch import Tensor

from ife.backends.hf.encoding import MARK, Encoded
from ife.backends.hf.language_model import LanguageModel
from ife.backends.hf.layers import adding_at_marks, blocks_of, read_states
from ife.modes.mode import Deliver, in_batches
from ife.records import (
    Corpus,
    Need,
    RefusedText,
    Region,
    Request,
    Unit,
    UnitScores,
    UserError,
    as_one_text,
)

DEFAULT_DEPTH = 1 / 3
"""Of a model's layers. docs/inside.md says how it was chosen."""

_ALL = "all"


@dataclass
class _Material:
    """What a vector needs of its whole corpus. Modes that differ only in settings share one."""

    primes: list[str]
    regions: dict[str, tuple[Region, ...]]
    _latest: dict[int, dict[str, Tensor]] = field(default_factory=dict)

    @cached_property
    def digest(self) -> str:
        content = [self.primes, sorted(self.regions.items())]
        return sha256(json.dumps(content).encode()).hexdigest()

    def vectors(self, model: LanguageModel, layer: int) -> dict[str, Tensor]:
        """Each prime's state at its last token, less the mean over all the primes."""
        if layer not in self._latest:
            primes = sorted(self.primes, key=len)
            encoded = model.encoder.encode([Request(as_one_text(prime)) for prime in primes])
            places = [[len(each.tokens) - 1] for each in encoded]
            batches = read_states(model.network, encoded, places, [layer])
            states = torch.cat([batch[0, :, 0] for batch in batches])
            self._latest = {layer: dict(zip(primes, states - states.mean(dim=0), strict=True))}
        return self._latest[layer]


class Vector(BaseModel, extra="forbid", strict=True, frozen=True, allow_inf_nan=False):
    layer: int | None = Field(ge=0)
    position: NonNegativeInt | str
    scale: float
    random: bool
    seed: int

    need: ClassVar[Need] = Need.LAYERS
    changes_weights: ClassVar[bool] = False
    scores_primes: ClassVar[bool] = False
    _material: _Material

    def for_corpus(self, corpus: Corpus, check_position: bool = True) -> Self:
        primes = sorted(corpus.distinct_exposures())
        bound = self.model_copy()
        bound._material = _Material(primes, corpus.target_regions())  # type: ignore[misc]
        if check_position:
            bound._require_position()
        return bound

    def moved_to(self, layer: int, position: int | str, random: bool) -> Self:
        moved = self.model_copy(update={"layer": layer, "position": position, "random": random})
        moved._require_position()
        return moved

    def _require_position(self) -> None:
        if isinstance(self.position, str) and self.position != _ALL:
            for target, regions in self._material.regions.items():
                if self.position not in (names := [region.name for region in regions]):
                    raise UserError(
                        f"{target!r} has no region '{self.position}'. As its position choose a "
                        f"token's index, {_ALL}, or one of: {', '.join(names)}."
                    )

    def describe(self, layers: int | None = None) -> dict[str, Any]:
        settings = {"name": "vector", **self.model_dump(exclude={"seed"})}
        return settings | ({"layer": self._layer(layers)} if layers else {})

    def _layer(self, layers: int) -> int:
        return round(DEFAULT_DEPTH * layers) if self.layer is None else self.layer

    def identity(self) -> dict[str, Any]:
        identity = self.describe() | {"primes_and_regions": self._material.digest}
        if self.layer is None:
            identity["depth"] = DEFAULT_DEPTH
        return identity | ({"seed": self.seed} if self.random else {})

    def requests(self, unit: Unit) -> list[Request]:
        return [Request(text) for text in (as_one_text(unit.prime), *unit.targets)]

    def cost(self, unit: Unit) -> float:
        return sum(map(len, unit.targets))

    def run(self, model: LanguageModel, units: Sequence[Unit], deliver: Deliver) -> None:
        layer = self._layer(len(blocks_of(model.network)))
        encoded = model.encoder.encode_distinct(target for unit in units for target in unit.targets)
        places = {target: self._places(target, tokens) for target, tokens in encoded.items()}
        numbers = {unit.prime: number for number, unit in enumerate(units, 1)}

        def marked(batch: Sequence[Unit]) -> Iterator[Encoded]:
            for unit in batch:
                for target in unit.targets:
                    tokens = encoded[target].tokens.copy()
                    for place in places[target]:
                        tokens[place] += numbers[unit.prime] * MARK
                    yield encoded[target]._replace(tokens=tokens)

        batches = in_batches(units, self.cost, model.characters_per_batch)
        with model.fixed_weights():
            vectors = self._material.vectors(model, layer)
            added = torch.stack([self._added(unit.prime, vectors[unit.prime]) for unit in units])
            with adding_at_marks(model.network, layer, added):
                all_scores = model.score_encoded(list(marked(batch)) for batch in batches)
                for batch, scores in zip(batches, all_scores, strict=True):
                    remaining = iter(scores)
                    deliver(
                        [
                            UnitScores(u, list(islice(remaining, len(u.targets))), None)
                            for u in batch
                        ]
                    )

    def _added(self, prime: str, vector: Tensor) -> Tensor:
        if self.random:
            generator = torch.Generator().manual_seed(
                Random(f"{self.seed}/{prime}").getrandbits(63)
            )
            direction = torch.randn(vector.shape, generator=generator)
            vector = direction * vector.norm() / direction.norm()
        return self.scale * vector

    def _places(self, target: str, encoded: Encoded) -> range:
        own = range(encoded.first_scored, len(encoded.tokens))
        if isinstance(self.position, int):
            if self.position >= len(own):
                raise RefusedText(
                    f"{target!r} has {len(own)} tokens, so none at position {self.position}. "
                    "Choose an earlier one.",
                    Request(target),
                )
            return own[self.position :][:1]
        if self.position == _ALL:
            return own
        regions = self._material.regions[target]
        index = [region.name for region in regions].index(self.position)
        return encoded.tokens_in(regions, index)[-1:]
