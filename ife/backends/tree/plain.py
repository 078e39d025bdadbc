"""One sequence at a time through the model as it stands: the reference, and the fallback."""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from ife.backends.hf.devices import full_precision
from ife.backends.hf.encoding import MARK, Encoded
from ife.backends.tree.scorer import Collect, Launch


@full_precision()
def next_token_logps(network: nn.Module, tokens: Tensor, first_scored: int) -> Tensor:
    """[rows, length] tokens -> the log-probs of those from index `first_scored` on."""
    logits = network(input_ids=tokens[:, :-1], use_cache=False).logits.float()
    logps: Tensor = _LogProbs.apply(logits, tokens[:, 1:, None] % MARK)
    return logps[:, first_scored - 1 :]


class _LogProbs(torch.autograd.Function):
    """The logits' memory holds their log-softmax and then their gradient, which spares 3 copies."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, tokens: Tensor) -> Tensor:
        ctx.tokens = tokens.to(logits.device)
        ctx.logps = log_softmax_(logits.detach())
        return ctx.logps.gather(-1, ctx.tokens).squeeze(-1)  # type: ignore[no-any-return]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        logps, gradient = vars(ctx).pop("logps"), gradient[..., None]
        return logps.exp_().mul_(-gradient).scatter_add_(-1, ctx.tokens, gradient), None


def log_softmax_(logits: Tensor) -> Tensor:
    """In place on a CPU, where fresh memory costs more than the arithmetic."""
    return torch.log_softmax(logits, -1, out=logits if logits.is_cpu else None)


class PlainScorer:
    name: ClassVar[str] = "plain"
    characters_per_token: ClassVar[float] = 0.4

    def __init__(self, network: nn.Module, device: torch.device) -> None:
        self._network = network
        self._device = device

    def prepare(self, sequences: Sequence[Encoded]) -> Launch:
        @torch.no_grad()
        def launch() -> Collect:
            logps = [self._score(sequence) for sequence in sequences]
            return lambda: [values.cpu().double().numpy() for values in logps]

        return launch

    def _score(self, sequence: Encoded) -> Tensor:
        tokens = torch.tensor([sequence.tokens], device=self._device)
        return next_token_logps(self._network, tokens, sequence.first_scored)[0]


def padded(sequences: Sequence[Encoded], device: torch.device) -> Tensor:
    """On the right, where a causal model's earlier tokens cannot see it."""
    rows = [torch.tensor(sequence.tokens) for sequence in sequences]
    return pad_sequence(rows, batch_first=True).to(device)
