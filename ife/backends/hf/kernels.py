"""Faster kernels for a model's linear layers and activations.

On AMD, oneDNN is twice as fast as torch's default. This is the only file that calls private torch
operators, and `model.cpu_kernels` is its switch.
"""

import logging
import math
import timeit
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from ife.backends.memory import free_host_bytes

log = logging.getLogger(__name__)


type LinearLayer = nn.Linear | Conv1D

_TYPICAL_ROWS = 512
_VOCABULARY_SIZED = 30_000  # on so wide a layer, torch's own kernel loses a third of its speed


def linear_layers(network: nn.Module) -> dict[str, LinearLayer]:
    """By name. A subclass is left out, since it may compute something else."""
    modules: dict[str, Any] = dict(network.named_modules())
    return {name: m for name, m in modules.items() if type(m) in (nn.Linear, Conv1D)}


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    output: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return output


def _packed(weight: Tensor) -> Tensor:
    packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), _TYPICAL_ROWS)
    return packed


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None, packed: list[Tensor]
    ) -> Tensor:
        ctx.save_for_backward(inputs if weight.requires_grad else None, weight)
        ctx.packed = packed
        return _linear(inputs, packed[0] if packed else weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        wants_inputs, wants_weight, wants_bias, _ = ctx.needs_input_grad
        rows = gradient.flatten(0, -2)
        for_weight = None
        if wants_weight:
            inputs = inputs.flatten(0, -2)
            # In the weight's own layout, or autograd would copy it.
            if weight.is_contiguous():
                for_weight = _linear(rows.T.contiguous(), inputs.T, None)
            else:
                for_weight = _linear(inputs.T.contiguous(), rows.T, None).T
        return (
            _linear(gradient, ctx.packed[1] if ctx.packed[1:] else weight.T, None)
            if wants_inputs
            else None,
            for_weight,
            rows.sum(0) if wants_bias else None,
            None,
        )


class _Kernel:
    """Stands in for one layer's `forward`."""

    def __init__(self, layer: LinearLayer) -> None:
        self._layer = layer
        self.packed: list[Tensor] = []  # for the forward pass, and then for the backward one

    @property
    def weight(self) -> Tensor:  # [outputs, inputs]
        return self._layer.weight.T if isinstance(self._layer, Conv1D) else self._layer.weight

    def __call__(self, inputs: Tensor) -> Tensor:
        output: Tensor = _Differentiable.apply(inputs, self.weight, self._layer.bias, self.packed)
        return output


class CpuKernels:
    def __init__(self, network: nn.Module, wanted: bool) -> None:
        layers: list[Any] = list(linear_layers(network).values())
        self._kernels: list[_Kernel] = []
        self.may_copy_weights = True
        trial = cache(_trial)  # a 16-bit model may keep some layers in float32
        for layer in layers if wanted else ():
            is_right, is_faster = trial(layer.weight.dtype)
            if is_right and (is_faster or max(layer.weight.shape) > _VOCABULARY_SIZED):
                layer.forward = _Kernel(layer)
                self._kernels.append(layer.forward)

    @property
    def name(self) -> str:
        return "onednn" if self._kernels else "torch"

    @contextmanager
    def packed_weights(self, for_gradients: bool = False) -> Iterator[None]:
        """Use copies of the weights in oneDNN's layout. No weight may change within this block."""
        before = [kernel.packed for kernel in self._kernels]  # an outer block may have packed some
        try:
            for way in range(1 + for_gradients) if self.may_copy_weights else ():
                lacking = [kernel for kernel in self._kernels if len(kernel.packed) == way]
                if 2 * sum(kernel.weight.nbytes for kernel in lacking) > free_host_bytes():
                    break
                for kernel in lacking:
                    weight = kernel.weight.T if way else kernel.weight
                    kernel.packed = [*kernel.packed, _packed(weight)]
            yield
        finally:
            for kernel, packed in zip(self._kernels, before, strict=True):
                kernel.packed = packed


def _trial(dtype: torch.dtype) -> tuple[bool, bool]:
    """Whether oneDNN is right, and whether it is faster than torch on an ordinary layer."""
    generator = torch.Generator().manual_seed(0)
    inputs, weight, bias = (
        torch.randn(shape, generator=generator).to(dtype)
        for shape in ((_TYPICAL_ROWS, 768), (1536, 768), (1536,))
    )
    expected = nn.functional.linear(inputs, weight, bias)
    rounding = 256 * max(torch.finfo(dtype).eps, 1e-6)
    try:
        packed = _packed(weight)
        right = all(
            torch.allclose(_linear(inputs, layout, bias), expected, atol=rounding)
            for layout in (packed, weight, weight.T.contiguous().T)
        )
    except (AttributeError, RuntimeError) as error:
        log.debug("No oneDNN linear operator: %s", error)
        return False, False
    return right, right and _is_faster(
        lambda: _linear(inputs, packed, bias), lambda: nn.functional.linear(inputs, weight, bias)
    )


def _is_faster(ours: Callable[[], Tensor], torchs: Callable[[], Tensor]) -> bool:
    return min(timeit.repeat(ours, number=1, repeat=7)) < min(
        timeit.repeat(torchs, number=1, repeat=7)
    )


_LINEAR = 2 * math.sqrt(2 / math.pi)
_CUBIC = 0.044715 * _LINEAR


class _SigmoidGelu(torch.autograd.Function):
    """(1 + tanh u) / 2 is sigmoid 2u, and on a CPU torch's sigmoid is much the faster."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        gate = torch.addcmul(x.new_tensor(_LINEAR), x, x, value=_CUBIC).mul_(x).sigmoid_()
        if not ctx.needs_input_grad[0]:
            return gate.mul_(x)
        output = gate * x
        slope = torch.addcmul(x.new_tensor(_LINEAR), x, x, value=3 * _CUBIC).mul_(output)
        ctx.save_for_backward(slope.lerp_(x.new_ones(()), gate))
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        return gradient * ctx.saved_tensors[0]


class _TanhGelu(nn.Module):
    def forward(self, x: Tensor) -> Any:
        if x.is_cpu and x.dtype == torch.float32:
            return _SigmoidGelu.apply(x)
        return nn.functional.gelu(x, approximate="tanh")


def fuse_gelu(network: nn.Module) -> None:
    for name, module in list(network.named_modules()):
        if type(module).__name__ in ("NewGELUActivation", "FastGELUActivation", "BloomGelu"):
            network.set_submodule(name, _TanhGelu())
