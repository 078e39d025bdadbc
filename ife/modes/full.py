"""Fine-tuning of all the model's weights."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import torch
from torch import Tensor

from ife.backends.language_model import LanguageModel
from ife.modes.update import Update


class _FullUpdate:
    def __init__(self, model: LanguageModel) -> None:
        self._model = model
        self._weights: list[Tensor] = list(model.network.parameters())
        self._originals = [weight.detach().clone() for weight in self._weights]

    def capacity(self, length: int) -> int:
        return 1

    def start(self, primes: int) -> list[Tensor]:
        self.restore()
        return self._weights

    def trained_on(self, prime: int) -> AbstractContextManager[None]:
        return self._model.fixed_weights()

    @torch.no_grad()
    def restore(self) -> None:
        for weight, original in zip(self._weights, self._originals, strict=True):
            weight.copy_(original)
            weight.grad = None


@contextmanager
def full_update(model: LanguageModel) -> Iterator[Update]:
    update = _FullUpdate(model)
    try:
        model.network.requires_grad_(True)
        yield update
    finally:
        update.restore()
        model.network.requires_grad_(False)
