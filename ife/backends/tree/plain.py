"""One sequence at a time through the model as it stands: the reference, and the fallback."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from ife.backends.hf.devices import full_precision
from ife.backends.hf.encoding import MARK, Encoded
from ife.backends.tree.scorer import Collect, Launch


def next_token_logps(network: nn.Module, tokens: Tensor, first_scored: int) -> Tensor:
    """[rows, length] tokens -> the log-probs of those from index `first_scored` on."""
    return of_next_tokens(next_token_logits(network, tokens, first_scored).log_softmax(-1), tokens)


@full_precision()
def next_token_logits(network: nn.Module, tokens: Tensor, first_scored: int) -> Tensor:
    logits: Tensor = network(input_ids=tokens[:, :-1], use_cache=False).logits
    return logits[:, first_scored - 1 :].float()


def of_next_tokens(values: Tensor, tokens: Tensor) -> Tensor:
    """From values for the whole vocabulary, those of the last tokens of each row."""
    first_scored = tokens.shape[1] - values.shape[1]
    return values.gather(-1, tokens[:, first_scored:, None] % MARK).squeeze(-1)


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
