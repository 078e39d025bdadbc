"""LoRA through peft, with one adapter for each row of a batch.

peft places the adapter, initialises it and applies it. Its two factors are swapped for
stacks of factors, so that one pass through the frozen model trains many primes, each on its own.
"""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from torch import Tensor, nn

from ife.backends.hf import devices
from ife.backends.hf.encoding import Encoded
from ife.backends.hf.kernels import CpuKernels, linear_layers
from ife.backends.hf.language_model import LanguageModel
from ife.backends.hf.placement import offloaded_weights_in_outline
from ife.backends.hf.precision import quantized_layers
from ife.backends.tree.plain import next_token_logps, padded
from ife.backends.tree.rounding import largest_gap
from ife.modes.finetune.updates import Update, restoring
from ife.records import UserError, gist

_ADAPTER = "default"
_CHECKED_SHIFT = 0.2  # of a layer's output, relative to its input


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
    @torch.no_grad()
    def __init__(self, model: LanguageModel, layer_names: Sequence[str]) -> None:
        """The swap leans on peft's inner workings, so it must give what peft's own factors give."""
        self._network = model.network
        layers: list[Any] = list(map(model.network.get_submodule, layer_names))
        words = model.encoder.ordinary_tokens(10)
        texts = [Encoded(words[:5], 1), Encoded(words[5:], 1)]

        def scores(rows: slice = slice(None)) -> list[Any]:
            tokens = padded(texts[rows], model.device)
            return list(next_token_logps(model.network, tokens, 1).cpu().numpy())

        generator = torch.Generator().manual_seed(0)
        own = [layer.lora_B[_ADAPTER].weight for layer in layers]
        size = _CHECKED_SHIFT / layers[0].scaling[_ADAPTER] / own[0].shape[1] ** 0.5
        planted = [size * torch.randn(len(texts), *each.shape, generator=generator) for each in own]
        expected = []
        for row in range(len(texts)):
            for weight, values in zip(own, planted, strict=True):
                weight.copy_(values[row])
            expected.append(scores()[row])

        self._factors: list[_StackedFactor] = []
        for layer in layers:
            layer.lora_B[_ADAPTER].weight.zero_()
            for factors in (layer.lora_A, layer.lora_B):
                factors[_ADAPTER] = _StackedFactor(factors[_ADAPTER].weight, model.kernels)
                self._factors.append(factors[_ADAPTER])
        for stack, values in zip(self.start(len(texts))[1::2], planted, strict=True):
            stack.copy_(values)
        together = None
        # An expert sees only the tokens routed to it, so it cannot tell the rows apart.
        if not any("expert" in name for name in layer_names):
            with suppress(RuntimeError):
                together = largest_gap(expected, scores())
        with self.trained_on(1):
            if not model.rounding.explains(largest_gap(expected[1:], scores(slice(1, 2))), texts):
                raise UserError(
                    "This version of peft does not apply LoRA as ife expects. Install the one in "
                    "constraints.txt, or use mode.update=full."
                )
            self._can_stack = together is not None and model.rounding.explains(together, texts)
        self.start(1)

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
    network = model.network
    if hasattr(network, "peft_config"):
        raise UserError(
            "LoRA cannot be added to an adapter on quantized weights. Unset model.quantization, or "
            "save the adapter merged, with merge_and_unload()."
        )
    # peft's "all-linear", minus the bare expert matrices that it adds in a mixture of experts.
    layers = linear_layers(network) | quantized_layers(network)
    layers = {
        n: layer for n, layer in layers.items() if layer is not network.get_output_embeddings()
    }
    config = LoraConfig(r=rank, lora_alpha=alpha, target_modules=list(layers), lora_dropout=0.0)

    def remove_adapter() -> None:  # peft's own way needs it to have been added in full
        for name, layer in layers.items():
            network.set_submodule(name, layer)
        vars(network).pop("peft_config", None)
        network.eval()

    with restoring(model, remove_adapter), model.fixed_weights():
        with torch.random.fork_rng(devices=[]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "fan_in_fan_out")  # peft corrects it for each layer
            torch.default_generator.manual_seed(seed)  # adapters are initialised on the CPU
            try:
                with offloaded_weights_in_outline(network):  # peft puts adapters beside them
                    get_peft_model(network, config, _ADAPTER).eval()
            except ValueError as error:
                raise UserError(
                    f"peft cannot adapt this model: {gist(error)}. Use mode.update=full."
                ) from error
        yield _LoraUpdate(model, list(layers))
