"""One step of Mamba's recurrence, in place.

transformers' own makes several temporary copies of the whole state, which is slow on a CPU. The
comparison with the plain scorer covers this one too, since that scorer takes no single steps.
"""

import math
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from torch import Tensor, float32, nn
from torch.nn.functional import silu, softplus

_STEP = "mamba_selective_state_update"
_NUMBERS_IN_CACHE = 1 << 19  # so many stay in the processor's cache from one operation to the next


@contextmanager
def steps_in_place(network: nn.Module) -> Iterator[None]:
    with ExitStack() as stack:
        if all(weight.is_cpu and weight.dtype == float32 for weight in network.parameters()):
            for code in {sys.modules.get(type(layer).__module__) for layer in network.modules()}:
                if usual := getattr(code, "__dict__", {}).get(_STEP):
                    stack.callback(setattr, code, _STEP, usual)
                    setattr(code, _STEP, _step)
        yield


def _step(
    state: Tensor,
    x: Tensor,
    dt: Tensor,
    a: Tensor,
    b: Tensor,
    c: Tensor,
    d: Tensor,
    *,
    z: Tensor,
    dt_bias: Tensor,
    dt_softplus: bool,
) -> Tensor:
    """h ← exp(Δ·A)·h + Δ·x·B, and y = (h·C + D·x)·silu(z). `state` is h: [rows, width, size]."""
    dt = softplus(dt + dt_bias) if dt_softplus else dt + dt_bias
    gain, y = (dt * x)[..., None], (d * x).contiguous()
    a = a / math.log(2)  # exp2 takes half the time of exp
    count = max(1, _NUMBERS_IN_CACHE // a.numel())
    for first in range(0, len(state), count):
        rows = slice(first, first + count)
        h = state[rows].mul_((dt[rows, :, None] * a).exp2_()).addcmul_(gain[rows], b[rows, None])
        y[rows] += (c[rows, None] @ h.mT)[:, 0]
    return y.mul_(silu(z))
