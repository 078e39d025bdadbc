"""LoRA through peft, with one adapter for each row of a batch.

peft places the adapter, initialises it and applies it. Its two factors are swapped for
stacks of factors, so that one pass through the frozen model trains many primes, each on its own.
"""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from torch import Tensor, nn

from ife.backends.hf import devices
from ife.backends.hf.kernels import CpuKernels, linear_layers
from ife.backends.hf.language_model import LanguageModel
from ife.backends.hf.placement import offloaded_weights_in_outline
from ife.backends.hf.precision import quantized_layers
from ife.modes.finetune.updates import Update
from ife.records import UserError, gist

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
    def __init__(self, model: LanguageModel, layer_names: Sequence[str]) -> None:
        self._network = model.network
        # An expert sees only the tokens routed to it, so it cannot tell the rows apart.
        self._can_stack = not any("expert" in name for name in layer_names)
        self._factors: list[_StackedFactor] = []
        for name in layer_names:
            layer: Any = model.network.get_submodule(name)
            for factors in (layer.lora_A, layer.lora_B):
                factors[_ADAPTER] = _StackedFactor(factors[_ADAPTER].weight, model.kernels)
                self._factors.append(factors[_ADAPTER])

    def capacity(self, length: int) -> int:
        if not self._can_stack:
            return 1
        weights = sum(factor.initial.numel() for factor in self._factors)
        return devices.rows_per_training_pass(self._network, length, weights)

    def start(self, primes: int) -> list[Tensor]:
        return [factor.start(primes) for factor in self._factors]

    @contextmanager
    def trained_on(self, prime: int) -> Iterator[None]:
        for factor in self._factors:
            factor.weight = factor.stack[prime : prime + 1]
        yield


@contextmanager
def lora_update(model: LanguageModel, rank: int, alpha: int, seed: int) -> Iterator[Update]:
    head = model.network.get_output_embeddings()
    # peft's "all-linear", less the bare expert matrices that it adds in a mixture of experts.
    layers = linear_layers(model.network) | quantized_layers(model.network)
    names = [name for name, layer in layers.items() if layer is not head]
    config = LoraConfig(r=rank, lora_alpha=alpha, target_modules=list(names), lora_dropout=0.0)
    with torch.random.fork_rng(devices=[]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fan_in_fan_out")  # peft corrects it for each layer
        torch.default_generator.manual_seed(seed)  # adapters are initialised on the CPU
        try:
            with offloaded_weights_in_outline(model.network):  # peft puts adapters beside them
                adapted = get_peft_model(model.network, config, _ADAPTER)
        except ValueError as error:
            raise UserError(
                f"peft cannot adapt this model: {gist(error)}. Use mode.update=full."
            ) from error
    try:
        adapted.eval()
        with model.fixed_weights():
            yield _LoraUpdate(model, names)
    finally:
        adapted.unload()
