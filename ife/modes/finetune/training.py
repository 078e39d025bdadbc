"""Train on the prime alone, score its targets with no context, and restore the weights."""

from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, model_validator
from torch import Tensor

from ife.backends.hf.encoding import Encoded
from ife.backends.hf.language_model import LanguageModel
from ife.backends.tree.plain import next_token_logps, padded
from ife.backends.tree.scorer import BatchLimit
from ife.modes.finetune.lora import lora_update
from ife.modes.finetune.optimizer import Optimizer
from ife.modes.finetune.penalty import DEFAULT_FILLER, FillerPenalty, read_paragraphs
from ife.modes.finetune.updates import Update, full_update
from ife.modes.mode import Batches, Mode
from ife.records import Corpus, Diverged, Need, Request, TokenScores, Unit, UnitScores, as_one_text

_DIVERGED_RISE = 0.1  # nats a token: well above rounding, even in bfloat16
_BATCHES_PER_PASS = 4  # an interruption loses the pass under way


class _Exposure(NamedTuple):
    unit: Unit
    sentences: list[Encoded]

    @property
    def length(self) -> int:
        return max(len(sentence.tokens) for sentence in self.sentences) - 1


class Finetune(Mode, frozen=True):
    optimizer: Optimizer
    update: Literal["lora", "full"]
    steps: int = Field(ge=0)
    lora_rank: int = Field(ge=1)
    lora_alpha: int = Field(ge=1)
    penalty: Literal["none", "linear", "squared"]
    penalty_weight: float = Field(ge=0)
    filler: Path | None = Field(strict=False)
    primes_per_pass: int | None = Field(ge=1)
    seed: int

    def score(self, model: LanguageModel, units: Sequence[Unit], corpus: Corpus) -> Batches:
        limit = BatchLimit("primes")
        with self._changing_weights(model) as update:
            train = partial(self._train, model, update, self._filler_penalty(model))
            for waiting in _by_length(model, units):
                while waiting:
                    size = min(self._primes_per_pass(model, update, waiting[0]), len(waiting))
                    trained = limit.attempt(partial(train, waiting), size)
                    del waiting[: len(trained)]
                    with closing(_targets_of_each(trained, update)) as targets:
                        for scores, after in zip(trained, model.score_each(targets), strict=True):
                            yield [replace(scores, targets=after)]

    def _train(
        self,
        model: LanguageModel,
        update: Update,
        penalty: FillerPenalty | None,
        waiting: Sequence[_Exposure],
        count: int,
    ) -> list[UnitScores]:
        """Trains on the first `count` side by side, and gives all but their targets' scores."""
        batch = waiting[:count]
        weights = update.start(len(batch))
        turns = zip(*(exposure.sentences for exposure in batch), strict=True)
        lessons = [self._learn(model, weights, penalty, sentences) for sentences in turns]
        before, after, extra = np.mean([losses for _, losses in lessons], axis=0)
        trained = []
        for row, (unit, sentences) in enumerate(batch):
            if not after[row] + extra[row] <= before[row] + _DIVERGED_RISE:  # also when it is NaN
                raise Diverged(
                    f"Fine-tuning diverged on {as_one_text(unit.prime)!r}: its loss went from "
                    f"{before[row]:.3g} to {after[row] + extra[row]:.3g}. "
                    f"Lower optimizer.lr from {self.lr:g}."
                )
            ends = sentences[0].ends
            own = TokenScores(lessons[0][0][row, : len(ends)], ends)
            losses = {"prime_loss_before": before[row], "prime_loss_after": after[row]}
            trained.append(UnitScores(unit, (), own, losses))
        return trained

    def _learn(
        self,
        model: LanguageModel,
        weights: list[Tensor],
        penalty: FillerPenalty | None,
        sentences: Sequence[Encoded],
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """By row: the token log-probs at first; and the loss before, after and of the penalty."""
        tokens, first_scored = padded(sentences, model.device), sentences[0].first_scored
        counts = torch.tensor([len(sentence.ends) for sentence in sentences], device=model.device)
        is_padding = torch.arange(tokens.shape[1] - first_scored).to(counts) >= counts[:, None]

        def token_logps() -> Tensor:
            return next_token_logps(model.network, tokens, first_scored).masked_fill(is_padding, 0)

        optimizer = self.optimizer.create(weights, self.lr)
        history = []
        for _ in range(self.steps):
            if penalty:
                penalty.set_gradients(weights)
            logps = token_logps()
            # A sum of the rows' losses, since no two share a trained weight.
            (logps.sum(dim=1) / counts).sum().neg().backward()
            optimizer.step()
            optimizer.zero_grad()
            history.append(logps.detach())
        with torch.no_grad():
            history.append(token_logps())

        losses = [(-history[step].sum(dim=1) / counts).tolist() for step in (0, -1)]
        losses.append([float(penalty.value()) if penalty else 0] * len(sentences))
        return history[0].cpu().double().numpy(), np.array(losses)

    def _primes_per_pass(self, model: LanguageModel, update: Update, longest: _Exposure) -> int:
        # The filler keeps the device busy by itself.
        if not self.optimizer.is_elementwise or self.penalty != "none":
            return 1
        tokens = longest.length * len(longest.sentences) * (2 * self.steps + 1)  # both ways
        in_time = _BATCHES_PER_PASS * model.tokens_per_batch // tokens
        return max(
            1, min(update.capacity(longest.length), in_time, self.primes_per_pass or in_time)
        )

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
        return Need.ALL_WEIGHTS if self.update == "full" else Need.ADAPTER

    def key(self, corpus: Corpus) -> dict[str, Any]:
        key = self.model_dump(include={"name", "update", "steps"}) | {"lr": self.lr}
        key["optimizer"] = self.optimizer.model_dump(exclude={"lr", "default_lr"})
        if self.update == "lora":
            key |= self.model_dump(include={"lora_rank", "lora_alpha", "seed"})
        if self.penalty != "none":
            key |= self.model_dump(include={"penalty", "penalty_weight"})
            key["filler"] = sha256("\n".join(self.filler_paragraphs).encode()).hexdigest()
        return key

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.optimizer.lr is None and self.update not in self.optimizer.default_lr:
            raise ValueError(f"this optimizer has no default for {self.update}; set optimizer.lr")
        self.filler_paragraphs  # noqa: B018  (a bad file is named before a model loads)
        return self


def _by_length(model: LanguageModel, units: Sequence[Unit]) -> list[list[_Exposure]]:
    """Those that can train together, the longest first, so that little is padded."""
    encoded = model.encoder.encode_distinct(t for unit in units for t in unit.prime.split("\n"))
    groups = defaultdict(list)
    for unit in units:
        sentences = [encoded[text] for text in unit.prime.split("\n")]
        groups[tuple(each.first_scored for each in sentences)].append(_Exposure(unit, sentences))
    return [sorted(group, key=lambda exposure: -exposure.length) for group in groups.values()]


def _targets_of_each(trained: Sequence[UnitScores], update: Update) -> Generator[list[Request]]:
    """Gives each prime's targets while the model is the one trained on that prime."""
    for index, scores in enumerate(trained):
        with update.trained_on(index):
            yield [Request(target) for target in scores.unit.targets]
