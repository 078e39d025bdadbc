"""A torch optimizer and its settings, ready to be made anew for each prime."""

import inspect
import pkgutil
from collections.abc import Sequence
from typing import Any, Self

import torch
from pydantic import BaseModel, Field, NonNegativeFloat, model_validator

from ife.records import gist

_ELEMENTWISE = (torch.optim.Adam, torch.optim.AdamW, torch.optim.SGD)


class Optimizer(BaseModel, extra="allow", strict=True, frozen=True):
    """Keys other than these three go to the algorithm."""

    algorithm: str
    lr: NonNegativeFloat | None = Field(default=None, allow_inf_nan=False)
    default_lr: dict[str, NonNegativeFloat] = {}

    @model_validator(mode="after")
    def _algorithm_accepts_its_settings(self) -> Self:
        weight = torch.zeros(1, 2, 2, requires_grad=True)
        weight.grad = torch.ones_like(weight)
        try:
            self.create([weight], lr=1e-3).step()
        except (TypeError, ImportError, AttributeError, RuntimeError, IndexError) as error:
            raise ValueError(gist(error)) from error
        return self

    @property
    def is_elementwise(self) -> bool:
        """Whether a weight's step depends on its own gradient alone, so primes can be stacked."""
        return pkgutil.resolve_name(self.algorithm) in _ELEMENTWISE

    def create(self, weights: Sequence[torch.Tensor], lr: float) -> torch.optim.Optimizer:
        algorithm = pkgutil.resolve_name(self.algorithm)
        options: dict[str, Any] = dict(self.model_extra or {})
        if "fused" in inspect.signature(algorithm).parameters:
            options.setdefault("fused", True)
        optimizer: torch.optim.Optimizer = algorithm(weights, lr=lr, **options)
        return optimizer
