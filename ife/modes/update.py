"""What fine-tuning needs from a way of changing the weights."""

from contextlib import AbstractContextManager
from typing import Protocol

from torch import Tensor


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
