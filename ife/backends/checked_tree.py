"""The prefix tree for as long as it agrees with the plain scorer, and the plain scorer after."""

import logging
from collections.abc import Sequence
from itertools import cycle, islice

import numpy as np

from ife.backends.encoding import Encoded
from ife.backends.hardware import is_out_of_memory
from ife.backends.scorer import Launch, Scorer, score_now
from ife.records import gist

log = logging.getLogger(__name__)

_SHORTEST_PROBE = 8
_TOKENS_IN_A_SENTENCE = 32  # longer text may gather proportionally more rounding


class CheckedTree:
    """Some architectures get a tree silently wrong, and some only on long text.

    So the two scorers are compared before the first batch, and again before any batch with a
    longer sequence than has been checked. `rounding` is how far they may differ on a sentence,
    and `leak` how far one branch of the tree may move the scores of another.
    """

    def __init__(self, tree: Scorer, plain: Scorer, rounding: float, leak: float) -> None:
        self._current, self._plain = tree, plain
        self._rounding, self._leak = rounding, leak
        self._checked_length = 0

    @property
    def name(self) -> str:
        return self._current.name

    def prepare(self, sequences: Sequence[Encoded]) -> Launch:
        longest = max((sequence.tokens for sequence in sequences), key=len, default=[])
        if self._current is not self._plain and len(longest) > self._checked_length:
            probe = list(islice(cycle(longest), max(len(longest), _SHORTEST_PROBE)))
            self._checked_length = len(probe)
            if reason := self._disagreement(probe):
                self._current = self._plain
                log.warning(
                    "The prefix tree does not suit this model (%s), so sentences are scored one "
                    "at a time, which is slower.",
                    reason,
                )
        return self._current.prepare(sequences)

    def _disagreement(self, tokens: list[int]) -> str | None:
        sequences = [Encoded(tokens, 1)]
        for fork in (1, len(tokens) // 2, len(tokens) - 3):
            other_token = abs(tokens[fork] - 1)
            sequences.append(Encoded([*tokens[:fork], other_token, *tokens[fork + 1 :]], 1))
        expected = np.array(score_now(self._plain, sequences))
        try:
            found = np.array(score_now(self._current, sequences))
            leak = self._leak_between_branches()
        except Exception as error:  # each architecture fails in its own way
            if is_out_of_memory(error):
                raise
            return gist(error)
        if not leak <= self._leak:
            return "its branches affect each other"
        gap = np.abs((found - expected).cumsum(axis=1)).max()
        allowed = self._rounding * max(1, len(tokens) / _TOKENS_IN_A_SENTENCE)
        return None if gap <= allowed else f"its log-probs are off by {gap:.2g}"

    def _leak_between_branches(self) -> float:
        """Unlike the comparison with the plain scorer, this stays sharp in 16 bits."""
        branch = Encoded([5, 6, 7, 8, 9, 10], 1)
        one, other = (
            score_now(self._current, [branch, Encoded([5, 6, *[token] * 4], 1)])[0]
            for token in (3, 4)
        )
        return float(np.abs(one - other).max())
