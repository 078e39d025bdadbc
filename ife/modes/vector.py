"""The prime's hidden state is added to the target's, with no context and no change of weights."""

import json
from collections.abc import Iterator, Sequence
from hashlib import sha256
from random import Random
from typing import Any
from weakref import WeakKeyDictionary

import torch
from pydantic import Field, NonNegativeInt
from torch import Tensor

from ife.backends.hf.encoding import MARK, Encoded
from ife.backends.hf.language_model import LanguageModel
from ife.backends.hf.layers import adding_at_marks, blocks_of, read_states
from ife.modes.mode import Batches, Mode, by_unit, in_batches
from ife.records import Corpus, Need, RefusedText, Region, Request, Unit, UserError, as_one_text

_DEFAULT_DEPTH = 1 / 3  # of a model's layers; docs/method.md says how it was chosen
_ALL = "all"

# The vector map asks for one layer's vectors many times in a row.
_latest: WeakKeyDictionary[LanguageModel, tuple[Any, dict[str, Tensor]]] = WeakKeyDictionary()


class Vector(Mode, frozen=True):
    layer: int | None = Field(ge=0)
    position: NonNegativeInt | str
    scale: float
    random: bool
    seed: int

    @property
    def need(self) -> Need:
        return Need.LAYERS

    def key(self, corpus: Corpus) -> dict[str, Any]:
        """A vector depends on all the primes, through their mean."""
        content = json.dumps([corpus.exposures, sorted(corpus.target_regions.items())])
        key = self.model_dump(exclude=None if self.random else {"seed"})
        key["primes_and_regions"] = sha256(content.encode()).hexdigest()
        return key | ({"depth": _DEFAULT_DEPTH} if self.layer is None else {})

    def score(self, model: LanguageModel, units: Sequence[Unit], corpus: Corpus) -> Batches:
        default_layer = round(_DEFAULT_DEPTH * len(blocks_of(model.network)))
        layer = default_layer if self.layer is None else self.layer
        encoded = model.encoder.encode_distinct(target for unit in units for target in unit.targets)
        places = {t: self._places(t, encoded[t], corpus.target_regions[t]) for t in encoded}
        numbers = {unit.prime: number for number, unit in enumerate(units, 1)}

        def marked(batch: Sequence[Unit]) -> Iterator[Encoded]:
            for unit in batch:
                for target in unit.targets:
                    tokens = encoded[target].tokens.copy()
                    for place in places[target]:
                        tokens[place] += numbers[unit.prime] * MARK
                    yield encoded[target]._replace(tokens=tokens)

        batches = in_batches(units, model.characters_per_batch)
        with model.fixed_weights():
            vectors = self._vectors(model, corpus, layer)
            added = torch.stack([self._added(unit.prime, vectors[unit.prime]) for unit in units])
            with adding_at_marks(model.network, layer, added):
                all_scores = model.score_encoded(list(marked(batch)) for batch in batches)
                for batch, scores in zip(batches, all_scores, strict=True):
                    yield by_unit(batch, scores, with_primes=False)

    def _vectors(self, model: LanguageModel, corpus: Corpus, layer: int) -> dict[str, Tensor]:
        return _prime_vectors(model, corpus.exposures, layer)

    def _added(self, prime: str, vector: Tensor) -> Tensor:
        if self.random:
            generator = torch.Generator().manual_seed(
                Random(f"{self.seed}/{prime}").getrandbits(63)
            )
            direction = torch.randn(vector.shape, generator=generator)
            vector = direction * vector.norm() / direction.norm()
        return self.scale * vector

    def _places(self, target: str, encoded: Encoded, regions: Sequence[Region]) -> range:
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
        if self.position not in (names := [region.name for region in regions]):
            raise UserError(
                f"{target!r} has no region '{self.position}'. As its position choose a token's "
                f"index, {_ALL}, or one of: {', '.join(names)}."
            )
        return encoded.tokens_in(regions, names.index(self.position))[-1:]


class MeanVector(Vector, frozen=True):
    """A positive control. Each prime takes the mean vector of its structure."""

    def _vectors(self, model: LanguageModel, corpus: Corpus, layer: int) -> dict[str, Tensor]:
        own = super()._vectors(model, corpus, layer)
        means: dict[str, Tensor] = {}
        for primes in zip(*(item.exposures[:2] for item in corpus.items), strict=True):
            distinct = sorted(set(primes))
            means |= dict.fromkeys(distinct, torch.stack([own[p] for p in distinct]).mean(dim=0))
        return means


def _prime_vectors(model: LanguageModel, primes: list[str], layer: int) -> dict[str, Tensor]:
    """Each prime's state at its last token, minus the mean over all the primes."""
    if model not in _latest or _latest[model][0] != (primes, layer):
        ordered = sorted(primes, key=len)
        encoded = model.encoder.encode([Request(as_one_text(prime)) for prime in ordered])
        places = [[len(each.tokens) - 1] for each in encoded]
        batches = read_states(model.network, encoded, places, [layer])
        states = torch.cat([batch[0, :, 0] for batch in batches])
        vectors = dict(zip(ordered, states - states.mean(dim=0), strict=True))
        _latest[model] = (primes, layer), vectors
    return _latest[model][1]
