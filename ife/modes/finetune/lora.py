"""LoRA, with one adapter for each row of a batch.

peft initialises the adapter. Stacks of factors then take its place, so that one pass through the
frozen model trains many primes, each on its own. They must first give what peft's own factors give.
"""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from torch import Tensor, nn

from ife.backends.hf import devices
from ife.backends.hf.encoding import Encoded
from ife.backends.hf.kernels import linear_layers
from ife.backends.hf.language_model import LanguageModel
from ife.backends.hf.placement import offloaded_weights_in_outline
from ife.backends.hf.precision import loss_scale, quantized_layers
from ife.backends.tree.plain import next_token_logps, padded
from ife.backends.tree.rounding import largest_gap
from ife.modes.finetune.updates import Update, restoring
from ife.records import UserError, gist

_ADAPTER = "default"
_CHECKED_SHIFT = 0.2  # of a layer's output, relative to its input


class _AddLowRank(torch.autograd.Function):
    """output += scale * inputs @ a.T @ b, in place, since a pass over memory costs as much."""

    @staticmethod
    def forward(
        ctx: Any, output: Tensor, inputs: Tensor, a: Tensor, b: Tensor, scale: float
    ) -> Tensor:
        output = output.data  # free to change: a linear layer's gradient does not need its output
        by_prime = inputs.reshape(len(a), -1, inputs.shape[-1]).to(a)
        reduced = torch.bmm(by_prime, a.mT).mul_(scale)
        if output.dtype == a.dtype and output.is_contiguous():
            output.view(len(a), -1, output.shape[-1]).baddbmm_(reduced, b)
        else:  # the factors are float32 in any model
            output.add_(torch.bmm(reduced, b).view(output.shape))
        ctx.save_for_backward(inputs, reduced, a, b)
        ctx.scale = scale
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, reduced, a, b = ctx.saved_tensors
        by_prime, rows = (t.reshape(len(a), -1, t.shape[-1]).to(a) for t in (inputs, gradient))
        for_reduced = torch.bmm(rows, b.mT).mul_(ctx.scale)
        for_inputs = None
        if ctx.needs_input_grad[1]:
            for_inputs = torch.bmm(for_reduced, a).view(inputs.shape).to(inputs)
        return (
            gradient,
            for_inputs,
            torch.bmm(for_reduced.mT, by_prime),
            torch.bmm(reduced.mT, rows),
            None,
        )


class _LoraUpdate:
    def __init__(self, model: LanguageModel, initial: list[Tensor], scale: float) -> None:
        """`initial` has two factors for each layer: [rank, inputs], then [rank, outputs]."""
        self._network, self._initial, self._scale = model.network, initial, scale
        self._loss_scale = loss_scale(model.network)
        self.can_stack = False
        self.start(1)

    def capacity(self, length: int) -> int:
        weights = sum(factor.numel() for factor in self._initial)
        return (
            devices.rows_per_training_pass(self._network, length, weights) if self.can_stack else 1
        )

    def start(self, primes: int) -> list[Tensor]:
        self._stacks = [factor.repeat(primes, 1, 1).requires_grad_() for factor in self._initial]
        if self._loss_scale != 1:
            for stack in self._stacks:
                stack.register_hook(lambda gradient: gradient / self._loss_scale)
        self._in_use = self._stacks
        return self._stacks

    @contextmanager
    def trained_on(self, prime: int) -> Iterator[None]:
        self._in_use = [stack[prime : prime + 1] for stack in self._stacks]
        yield

    def after_network(self, _: nn.Module, __: Any, output: Any) -> None:
        if self._loss_scale != 1 and output.logits.requires_grad:
            output.logits.register_hook(lambda gradient: gradient * self._loss_scale)

    def after_layer(self, number: int, _: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Any:
        a, b = self._in_use[2 * number : 2 * number + 2]
        return _AddLowRank.apply(output, inputs[0], a, b, self._scale)


@contextmanager
def lora_update(model: LanguageModel, rank: int, alpha: int, seed: int) -> Iterator[Update]:
    network, head = model.network, model.network.get_output_embeddings()
    if hasattr(network, "peft_config"):
        raise UserError(
            "LoRA cannot be added to an adapter on quantized weights. Unset model.quantization, or "
            "save the adapter merged, with merge_and_unload()."
        )
    # peft's "all-linear", minus the bare expert matrices that it adds in a mixture of experts.
    falcons = {n: m for n, m in network.named_modules() if type(m).__name__ == "FalconLinear"}
    layers = linear_layers(network) | quantized_layers(network) | falcons
    layers = {name: layer for name, layer in layers.items() if layer is not head}
    config = LoraConfig(r=rank, lora_alpha=alpha, target_modules=list(layers), lora_dropout=0.0)
    words = model.encoder.ordinary_tokens(10)
    texts = [Encoded(words[:5], 1), Encoded(words[5:], 1)]

    def scores(texts: list[Encoded]) -> list[Any]:
        return list(next_token_logps(network, padded(texts, model.device), 1).cpu().numpy())

    with ExitStack() as stack:
        stack.enter_context(devices.full_precision())
        stack.enter_context(model.kernels.packed_weights(for_gradients=True))
        with torch.no_grad():
            # Each text gets factors of its own, as if it had been trained on.
            with _peft_adapter(model, layers, config, seed) as factors:
                initial = [
                    factor.clone(memory_format=torch.contiguous_format) for factor in factors
                ]
                generator = torch.Generator().manual_seed(0)
                size = _CHECKED_SHIFT * rank**0.5 / alpha
                planted = [
                    size * torch.randn(2, *b.shape, generator=generator) for b in factors[1::2]
                ]
                expected = []
                for row, text in enumerate(texts):
                    for factor, values in zip(factors[1::2], planted, strict=True):
                        factor.copy_(values[row])
                    expected += scores([text])

            update = _LoraUpdate(model, initial, alpha / rank)
            hooks: list[Any] = []
            stack.enter_context(restoring(model, lambda: [hook.remove() for hook in hooks]))
            hooks.append(network.register_forward_hook(update.after_network))
            for number, layer in enumerate(layers.values()):
                hooks.append(layer.register_forward_hook(partial(update.after_layer, number)))
            for factor, values in zip(update.start(2)[1::2], planted, strict=True):
                factor.copy_(values)
            together = float("inf")
            # An expert sees only the tokens routed to it, so it cannot tell the rows apart.
            if not any("expert" in name for name in layers):
                with suppress(RuntimeError):
                    together = largest_gap(expected, scores(texts))
            with update.trained_on(1):
                update.can_stack = model.rounding.explains(together, texts)
                if not model.rounding.explains(largest_gap(expected[1:], scores(texts[1:])), texts):
                    raise UserError(
                        "peft does not apply LoRA to this model as ife expects. Install the peft "
                        "of constraints.txt, or use mode.update=full."
                    )
        update.start(1)
        yield update


@contextmanager
def _peft_adapter(
    model: LanguageModel, layers: dict[str, Any], config: LoraConfig, seed: int
) -> Iterator[list[Tensor]]:
    """Within this block the model has peft's own adapter, whose factors it gives."""
    network = model.network

    def remove() -> None:  # peft's own way needs the adapter to have been added in full
        for name, layer in layers.items():
            network.set_submodule(name, layer)
        vars(network).pop("peft_config", None)

    with restoring(model, remove):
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
        adapted: list[Any] = list(map(network.get_submodule, layers))
        yield [f for a in adapted for f in (a.lora_A[_ADAPTER].weight, a.lora_B[_ADAPTER].weight.T)]
