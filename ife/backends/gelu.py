"""A faster form of GPT-2's activation, which transformers spells out in eight operations."""

import math

import torch
from torch import Tensor, nn
from transformers.activations import NewGELUActivation

_LINEAR = 2 * math.sqrt(2 / math.pi)
_CUBIC = 0.044715 * _LINEAR


class _TanhGelu(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        if x.is_cpu and x.dtype == torch.float32 and not x.requires_grad:
            # (1 + tanh u) / 2 is sigmoid 2u, and on a CPU torch's sigmoid is much the faster.
            return (
                torch.addcmul(x.new_tensor(_LINEAR), x, x, value=_CUBIC).mul_(x).sigmoid_().mul_(x)
            )
        return nn.functional.gelu(x, approximate="tanh")


def fuse_gelu(network: nn.Module) -> None:
    for name, module in list(network.named_modules()):
        if isinstance(module, NewGELUActivation):
            network.set_submodule(name, _TanhGelu())
