"""Train on the prime alone, score its targets with no context, and restore the weights."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import torch
from pydantic import BaseModel, Field, model_validator
from torch import Tensor

from ife.backends.language_model import LanguageModel
from ife.backends.plain import next_token_logps
from ife.modes.full import full_update
from ife.modes.lora import lora_update
from ife.modes.mode import Deliver
from ife.modes.optimizer import Optimizer
from ife.modes.penalty import DEFAULT_FILLER, FillerPenalty, read_paragraphs
from ife.modes.update import Update
from ife.records import Request, Unit, UnitScores, UserError

_DIVERGED_RISE = 0.1  # nats a token: well above rounding, even in bfloat16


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

    def run(self, model: LanguageModel, units: Sequence[Unit], deliver: Deliver) -> None:
        with self._changing_weights(model) as update:
            penalty = self._filler_penalty(model)
            for batch, tokens in self._passes(model, units, update):
                losses = self._train(model, batch, tokens, update, penalty)
                with closing(_targets_of_each(batch, update)) as targets:
                    scored = zip(batch, losses, model.score_each(targets), strict=True)
                    for unit, (before, after), token_logps in scored:
                        logps = tuple(float(values.sum()) for values in token_logps)
                        prime_logp = -before * (tokens.shape[1] - 1)
                        kept = {"prime_loss_before": before, "prime_loss_after": after}
                        deliver([UnitScores(unit, logps, prime_logp, kept)])

    def _train(
        self,
        model: LanguageModel,
        batch: Sequence[Unit],
        tokens: Tensor,
        update: Update,
        penalty: FillerPenalty | None,
    ) -> list[tuple[float, float]]:
        """Each prime's mean token loss before and after training."""

        def prime_losses() -> Tensor:
            return -next_token_logps(model.network, tokens).mean(dim=1)

        weights = update.start(len(batch))
        optimizer = self.optimizer.create(weights, self.lr)
        history = []
        for _ in range(self.steps):
            if penalty:
                penalty.set_gradients(weights)
            losses = prime_losses()
            losses.sum().backward()  # a sum, since no two primes share a trained weight
            optimizer.step()
            optimizer.zero_grad()
            history.append(losses.detach())
        with torch.no_grad():
            history.append(prime_losses())

        before, after = history[0], history[-1]
        objective = after + penalty.value() if penalty else after
        for unit, first, last in zip(batch, before.tolist(), objective.tolist(), strict=True):
            if not last <= first + _DIVERGED_RISE:  # also when it is NaN
                raise UserError(
                    f"Fine-tuning diverged on {unit.prime!r}: its loss went from {first:.3g} to "
                    f"{last:.3g}. Lower optimizer.lr from {self.lr:g}."
                )
        return list(zip(before.tolist(), after.tolist(), strict=True))

    def _passes(
        self, model: LanguageModel, units: Sequence[Unit], update: Update
    ) -> Iterator[tuple[Sequence[Unit], Tensor]]:
        """Batches of primes of one length, so that nothing is padded, with their tokens."""
        by_length = defaultdict(list)
        encoded = model.encoder.encode([Request(unit.prime) for unit in units])
        for unit, prime in zip(units, encoded, strict=True):
            by_length[len(prime.tokens)].append((unit, prime.tokens))
        # The filler keeps the device busy by itself.
        can_stack = self.optimizer.is_elementwise and self.penalty == "none"
        for length, primes in by_length.items():
            size = min(update.capacity(length - 1), self.primes_per_pass or len(primes))
            size = size if can_stack else 1
            for start in range(0, len(primes), size):
                batch, rows = zip(*primes[start : start + size], strict=True)
                yield batch, torch.tensor(rows, device=model.network.device)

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
    def needs_float32(self) -> bool:
        """Steps of 1e-5 vanish when they are added to 16-bit weights."""
        return self.update == "full"

    def describe(self) -> dict[str, Any]:
        return {"name": "finetune", "update": self.update, "steps": self.steps, "lr": self.lr}

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.optimizer.lr is None and self.update not in self.optimizer.default_lr:
            raise ValueError(f"this optimizer has no default for {self.update}; set optimizer.lr")
        self.filler_paragraphs  # noqa: B018  (a bad file is named before a model loads)
        return self


def _targets_of_each(batch: Sequence[Unit], update: Update) -> Generator[list[Request], None, None]:
    """Gives each prime's targets while the model is the one trained on that prime."""
    for index, unit in enumerate(batch):
        with update.trained_on(index):
            yield [Request(target) for target in unit.targets]
