"""Train on the prime alone, score its targets with no context, and restore the weights."""

from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Self

import torch
from pydantic import BaseModel, Field, model_validator
from torch import Tensor

from ife.backends.encoding import Encoded
from ife.backends.halving import Halving
from ife.backends.language_model import LanguageModel
from ife.backends.plain import next_token_logps
from ife.modes.full import full_update
from ife.modes.lora import lora_update
from ife.modes.mode import Deliver
from ife.modes.optimizer import Optimizer
from ife.modes.penalty import DEFAULT_FILLER, FillerPenalty, read_paragraphs
from ife.modes.update import Update
from ife.records import Diverged, Need, Request, TokenScores, Unit, UnitScores

_DIVERGED_RISE = 0.1  # nats a token: well above rounding, even in bfloat16
_BATCHES_PER_PASS = 4  # an interruption loses the pass under way


class _Prime(NamedTuple):
    unit: Unit
    encoded: Encoded


class Finetune(BaseModel, extra="forbid", strict=True, frozen=True, allow_inf_nan=False):
    optimizer: Optimizer
    update: Literal["lora", "full"] = "lora"
    steps: int = Field(default=10, ge=0)
    lora_rank: int = Field(default=8, ge=1)
    lora_alpha: int = Field(default=16, ge=1)
    penalty: Literal["none", "linear", "squared"] = "none"
    penalty_weight: float = Field(default=0.8, ge=0)
    filler: Path | None = Field(default=None, strict=False)
    primes_per_pass: int | None = Field(default=None, ge=1)
    seed: int = 0

    changes_weights: ClassVar[bool] = True

    def run(self, model: LanguageModel, units: Sequence[Unit], deliver: Deliver) -> None:
        halving = Halving("primes")
        with self._changing_weights(model) as update:
            train = partial(self._train, model, update, self._filler_penalty(model))
            for primes in _by_length(model, units):
                size = self._primes_per_pass(model, update, len(primes[0].encoded.tokens) - 1)
                while primes:
                    trained = halving.attempt(partial(train, primes), min(size, len(primes)))
                    del primes[: len(trained)]
                    with closing(_targets_of_each(trained, update)) as targets:
                        for scores, after in zip(trained, model.score_each(targets), strict=True):
                            deliver([replace(scores, targets=after)])

    def _train(
        self,
        model: LanguageModel,
        update: Update,
        penalty: FillerPenalty | None,
        primes: Sequence[_Prime],
        count: int,
    ) -> list[UnitScores]:
        """Trains on the first `count` primes side by side, and gives all but their targets."""
        batch = primes[:count]
        tokens = torch.tensor([prime.encoded.tokens for prime in batch], device=model.device)

        def token_logps() -> Tensor:
            return next_token_logps(model.network, tokens, batch[0].encoded.first_scored)

        weights = update.start(len(batch))
        optimizer = self.optimizer.create(weights, self.lr)
        history = []
        for _ in range(self.steps):
            if penalty:
                penalty.set_gradients(weights)
            logps = token_logps()
            # A sum of the primes' losses, since no two share a trained weight.
            logps.mean(dim=1).sum().neg().backward()
            optimizer.step()
            optimizer.zero_grad()
            history.append(logps.detach())
        with torch.no_grad():
            history.append(token_logps())

        extra = float(penalty.value()) if penalty else 0
        first, last = (history[step].cpu().double().numpy() for step in (0, -1))
        trained = []
        for (unit, encoded), unprimed, learnt in zip(batch, first, last, strict=True):
            before, after = -float(unprimed.mean()), -float(learnt.mean())
            if not after + extra <= before + _DIVERGED_RISE:  # also when it is NaN
                raise Diverged(
                    f"Fine-tuning diverged on {unit.prime!r}: its loss went from {before:.3g} to "
                    f"{after + extra:.3g}. Lower optimizer.lr from {self.lr:g}."
                )
            losses = {"prime_loss_before": before, "prime_loss_after": after}
            trained.append(UnitScores(unit, (), TokenScores(unprimed, encoded.ends), losses))
        return trained

    def _primes_per_pass(self, model: LanguageModel, update: Update, length: int) -> int:
        # The filler keeps the device busy by itself.
        if not self.optimizer.is_elementwise or self.penalty != "none":
            return 1
        in_time = _BATCHES_PER_PASS * model.tokens_per_batch // (length * self._passes_per_prime)
        return max(1, min(update.capacity(length), in_time, self.primes_per_pass or in_time))

    @property
    def _passes_per_prime(self) -> int:
        return 2 * self.steps + 1  # forward and backward

    def _changing_weights(self, model: LanguageModel) -> AbstractContextManager[Update]:
        if self.update == "full":
            return full_update(model)
        return lora_update(model, self.lora_rank, self.lora_alpha, self.seed)

    def _filler_penalty(self, model: LanguageModel) -> FillerPenalty | None:
        if self.penalty == "none":
            return None
        power = 1 if self.penalty == "linear" else 2
        return FillerPenalty(model, self.filler_paragraphs, self.penalty_weight, power)

    @cached_property
    def filler_paragraphs(self) -> list[str]:
        return read_paragraphs(self.filler or DEFAULT_FILLER)

    @property
    def lr(self) -> float:
        given = self.optimizer.lr
        return self.optimizer.default_lr[self.update] if given is None else given

    @property
    def need(self) -> Need:
        return Need.ALL_WEIGHTS if self.update == "full" else Need.LAYERS

    def describe(self) -> dict[str, Any]:
        return {"name": "finetune", "update": self.update, "steps": self.steps, "lr": self.lr}

    def identity(self) -> dict[str, Any]:
        identity = self.describe()
        identity["optimizer"] = self.optimizer.model_dump(exclude={"lr", "default_lr"})
        if self.update == "lora":
            identity |= self.model_dump(include={"lora_rank", "lora_alpha", "seed"})
        if self.penalty != "none":
            identity |= self.model_dump(include={"penalty", "penalty_weight"})
            identity["filler"] = sha256("\n".join(self.filler_paragraphs).encode()).hexdigest()
        return identity

    def requests(self, unit: Unit) -> list[Request]:
        return [Request(text) for text in (unit.prime, *unit.targets)]

    def cost(self, unit: Unit) -> float:
        filler = 0 if self.penalty == "none" else sum(map(len, self.filler_paragraphs))
        return self._passes_per_prime * (len(unit.prime) + filler) + sum(map(len, unit.targets))

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.optimizer.lr is None and self.update not in self.optimizer.default_lr:
            raise ValueError(f"this optimizer has no default for {self.update}; set optimizer.lr")
        self.filler_paragraphs  # noqa: B018  (a bad file is named before a model loads)
        return self


def _by_length(model: LanguageModel, units: Sequence[Unit]) -> list[list[_Prime]]:
    """Only primes of one length train together, so that nothing is padded."""
    groups = defaultdict(list)
    all_encoded = model.encoder.encode([Request(unit.prime) for unit in units])
    for unit, encoded in zip(units, all_encoded, strict=True):
        groups[len(encoded.tokens), encoded.first_scored].append(_Prime(unit, encoded))
    return list(groups.values())


def _targets_of_each(
    trained: Sequence[UnitScores], update: Update
) -> Generator[list[Request], None, None]:
    """Gives each prime's targets while the model is the one trained on that prime."""
    for index, scores in enumerate(trained):
        with update.trained_on(index):
            yield [Request(target) for target in scores.unit.targets]
