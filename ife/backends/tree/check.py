"""The prefix tree for as long as it agrees with the plain scorer, and the plain scorer after."""

import logging
from collections.abc import Sequence
from itertools import cycle, islice
from random import Random

from ife.backends.hf.encoding import MARK, Encoded
from ife.backends.memory import is_out_of_memory
from ife.backends.tree.prefix_tree import TreeScorer
from ife.backends.tree.rounding import Rounding, largest_gap
from ife.backends.tree.scorer import Launch, Scorer, score_now
from ife.records import gist

log = logging.getLogger(__name__)

_SHORTEST_PROBE = 8


class CheckedTree:
    """Some architectures get a tree silently wrong, and some only on long text.

    So the two scorers are compared before the first batch, and again before any batch with a
    longer sequence than has been checked. `ordinary` are some tokens of plain text, in order.
    """

    def __init__(
        self, tree: TreeScorer, plain: Scorer, rounding: Rounding, ordinary: list[int]
    ) -> None:
        self._tree, self._plain = tree, plain
        self._current: Scorer = tree
        self._rounding, self._ordinary = rounding, ordinary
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
            other_token = tokens[fork] + (-1 if tokens[fork] % MARK else 1)
            sequences.append(Encoded([*tokens[:fork], other_token, *tokens[fork + 1 :]], 1))
        # Some position encodings stretch to the longest text of a batch, short ones included.
        sequences.append(Encoded(tokens[: _SHORTEST_PROBE // 2], 1))
        expected = score_now(self._plain, sequences)
        try:
            found = score_now(self._tree, sequences + self._rest_of_row(tokens))[: len(sequences)]
            leaks = self._leaks_between_branches()
        except Exception as error:  # each architecture fails in its own way
            if is_out_of_memory(error):
                raise
            return gist(error)
        if leaks:
            return "its branches affect each other"
        gap = largest_gap(found, expected)
        return (
            None
            if self._rounding.explains(gap, sequences)
            else f"its log-probs are off by {gap:.2g}"
        )

    def _rest_of_row(self, tokens: list[int]) -> list[Encoded]:
        """Sequences that push the probe to the far end of a row as long as the job's."""
        rng, length = Random(0), len(tokens)
        count = self._tree.max_nodes // length - 4
        return [
            Encoded([0, 0, *rng.choices(tokens, k=length - 2)], length - 1) for _ in range(count)
        ]

    def _leaks_between_branches(self) -> bool:
        """Unlike the comparison with the plain scorer, this stays sharp in 16 bits."""
        earlier, tokens = self._ordinary[:2], self._ordinary[2:]
        branch = Encoded(tokens, 1)
        one, other = (
            score_now(self._tree, [branch, Encoded(tokens[:2] + [token] * 4, 1)])[:1]
            for token in earlier
        )
        return not self._rounding.explains(largest_gap(one, other), [branch], same_shape=True)
