"""One sequence at a time through the model as it stands: the reference, and the fallback."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ife.backends.encoding import Encoded
from ife.backends.scorer import Collect, Launch


def next_token_logps(network: nn.Module, tokens: Tensor, first_scored: int) -> Tensor:
    """[rows, length] tokens -> the log-probs of those from index `first_scored` on."""
    logits: Tensor = network(input_ids=tokens[:, :-1], use_cache=False).logits
    logps = logits[:, first_scored - 1 :].float().log_softmax(-1)
    return logps.gather(-1, tokens[:, first_scored:, None]).squeeze(-1)


class PlainScorer:
    name = "plain"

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
