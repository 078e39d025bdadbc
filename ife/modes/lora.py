"""LoRA through peft, with one adapter for each row of a batch.

peft chooses the layers, initialises the adapter and applies it. Its two factors are swapped for
stacks of factors, so that one pass through the frozen model trains many primes, each on its own.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from peft import LoraConfig, get_peft_model
from peft.tuners.lora import LoraLayer
from torch import Tensor, nn

from ife.backends import hardware
from ife.backends.cpu_kernels import CpuKernels
from ife.backends.language_model import LanguageModel
from ife.modes.update import Update

_ADAPTER = "default"


class _StackedFactor(nn.Module):
    def __init__(self, initial: Tensor, kernels: CpuKernels) -> None:
        super().__init__()
        self._kernels = kernels
        self.initial = initial.detach()  # [outputs, inputs]
        self.stack = self.weight = self.initial[None]  # all primes' factors, and those in use

    def start(self, primes: int) -> Tensor:
        self.stack = self.weight = self.initial.repeat(primes, 1, 1).requires_grad_()
        return self.stack

    def forward(self, inputs: Tensor) -> Tensor:
        if len(self.weight) == 1:
            return self._kernels.linear(inputs, self.weight[0])
        by_prime = inputs.reshape(len(self.weight), -1, inputs.shape[-1])
        return torch.bmm(by_prime, self.weight.mT).reshape(*inputs.shape[:-1], -1)


class _LoraUpdate:
    def __init__(self, model: LanguageModel) -> None:
        self._network = model.network
        self._factors: list[_StackedFactor] = []
        for layer in list(model.network.modules()):
            if isinstance(layer, LoraLayer):
                for factors in (layer.lora_A, layer.lora_B):
                    factor = _StackedFactor(factors[_ADAPTER].weight, model.kernels)
                    factors[_ADAPTER] = factor
                    self._factors.append(factor)

    def capacity(self, length: int) -> int:
        weights = sum(factor.initial.numel() for factor in self._factors)
        return hardware.rows_per_training_pass(self._network, length, weights)

    def start(self, primes: int) -> list[Tensor]:
        return [factor.start(primes) for factor in self._factors]

    @contextmanager
    def trained_on(self, prime: int) -> Iterator[None]:
        for factor in self._factors:
            factor.weight = factor.stack[prime : prime + 1]
        yield


@contextmanager
def lora_update(model: LanguageModel, rank: int, alpha: float, seed: int) -> Iterator[Update]:
    config = LoraConfig(r=rank, lora_alpha=alpha, target_modules="all-linear", lora_dropout=0.0)
    with torch.random.fork_rng(devices=[]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fan_in_fan_out")  # peft corrects it for each layer
        torch.default_generator.manual_seed(seed)  # adapters are initialised on the CPU
        adapted = get_peft_model(model.network, config, _ADAPTER)
    try:
        adapted.eval()
        with model.fixed_weights():
            yield _LoraUpdate(model)
    finally:
        adapted.unload()
