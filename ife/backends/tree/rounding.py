"""Tells a fault in a way of scoring from the rounding that the model itself shows."""

import re
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from ife.backends.hf.encoding import Encoded
from ife.backends.hf.precision import working_dtype
from ife.backends.tree.scorer import Scorer, score_now
from ife.records import SCORING_TOLERANCE, TokenLogps

_TOKENS_IN_A_SENTENCE = 32  # longer text may gather proportionally more rounding
_MARGIN, _DRAWS = 4, 4


def largest_gap(one: Sequence[TokenLogps], other: Sequence[TokenLogps]) -> float:
    """In the log-prob of any sequence's beginning."""
    return float(np.max([np.abs((a - b).cumsum()).max() for a, b in zip(one, other, strict=True)]))


class Rounding:
    """No fixed bound suits all models: in one type, Pythia rounds 20 times as much as GPT-2.

    So a model's rounding is measured, by moving the last bit of its first and last states.
    """

    def __init__(self, network: PreTrainedModel, plain: Scorer) -> None:
        self._embeddings, self._plain = network.get_input_embeddings(), plain
        self._head = network.get_output_embeddings()
        # Quantized layers may round their inputs, by amounts that depend on the whole batch.
        is_quantized = getattr(network, "hf_quantizer", None) is not None
        self._step = torch.finfo(torch.bfloat16 if is_quantized else working_dtype(network)).eps
        has_experts = any(re.search("expert|moe|router", n) for n, _ in network.named_modules())
        self._mixes_rows = has_experts or is_quantized

    def explains(self, gap: float, sequences: Sequence[Encoded], same_shape: bool = False) -> bool:
        """Whether two right ways of scoring these sequences could differ by `gap`.

        Inputs of the `same_shape` round alike in any type, unless experts divide them up.
        """
        length = max(len(sequence.tokens) for sequence in sequences)
        if gap <= SCORING_TOLERANCE * max(1, length / _TOKENS_IN_A_SENTENCE):
            return True
        if same_shape and not self._mixes_rows:
            return False
        exact = score_now(self._plain, sequences)
        draws = (largest_gap(exact, self._disturbed(sequences, seed)) for seed in range(_DRAWS))
        return any(gap <= _MARGIN * rounding for rounding in draws)

    def _disturbed(self, sequences: Sequence[Encoded], seed: int) -> list[TokenLogps]:
        generator = torch.Generator().manual_seed(seed)

        def disturb(state: Tensor) -> Tensor:
            steps = torch.randint(-1, 2, state.shape, generator=generator)
            return state * (1 + self._step * steps).to(state)

        with (
            self._embeddings.register_forward_hook(lambda _, __, output: disturb(output)),
            self._head.register_forward_pre_hook(lambda _, inputs: disturb(inputs[0])),
        ):
            return score_now(self._plain, sequences)
