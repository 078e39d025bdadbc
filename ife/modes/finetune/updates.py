"""What fine-tuning needs from a way of changing the weights, and full updates."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

import torch
from torch import Tensor

from ife.backends.hf.devices import full_precision
from ife.backends.hf.language_model import LanguageModel


class Update(Protocol):
    def capacity(self, length: int) -> int:
        """How many primes of `length` tokens can be trained side by side."""
        ...

    def start(self, primes: int) -> list[Tensor]:
        """Forget all training. Row i of a batch will train the returned weights for prime i."""
        ...

    def trained_on(self, prime: int) -> AbstractContextManager[None]:
        """Within this block the model is the one that has learnt this prime alone."""
        ...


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
    with restoring(model, update.restore), full_precision():
        model.network.requires_grad_(True)
        yield update


@contextmanager
def restoring(model: LanguageModel, restore: Callable[[], object]) -> Iterator[None]:
    """Ends with `restore`, which starts again if Ctrl-C cuts it short, and with frozen weights.

    In a notebook the model lives on, and its later scores are stored under its name.
    """
    try:
        yield
    finally:
        interruption = None
        while True:
            try:
                restore()
                model.network.requires_grad_(False)
                break
            except KeyboardInterrupt as error:
                interruption = error
        if interruption:
            raise interruption
