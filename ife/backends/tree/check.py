"""Chooses the fastest way of scoring that agrees with the plain scorer."""

import logging
from collections.abc import Sequence
from itertools import cycle, islice

from transformers import PreTrainedModel

from ife.backends.hf.encoding import Encoded
from ife.backends.memory import is_out_of_memory
from ife.backends.tree.attention import TreeScorer
from ife.backends.tree.batches import BatchScorer, CacheScorer
from ife.backends.tree.masked import MaskedTreeScorer
from ife.backends.tree.passes import PassScorer
from ife.backends.tree.rounding import Rounding, largest_gap
from ife.backends.tree.scorer import Launch, Scorer, score_now
from ife.records import UserError, gist

log = logging.getLogger(__name__)

FASTEST_FIRST = (TreeScorer, MaskedTreeScorer, CacheScorer, BatchScorer)
_SHORTEST_PROBE = 12


class CheckedScorer:
    """Some architectures get a tree silently wrong, and some only on long text.

    So a way is compared with the plain scorer before the first batch, and again before any batch
    with a longer sequence than has been checked. `ordinary` are tokens of plain text, in order.
    """

    def __init__(
        self, ways: Sequence[PassScorer], plain: Scorer, rounding: Rounding, ordinary: list[int]
    ) -> None:
        self._ways, self._plain = list(ways), plain
        self._rounding, self._ordinary = rounding, ordinary
        self._checked_length = 0

    @property
    def current(self) -> Scorer:
        return self._ways[0] if self._ways else self._plain

    def prepare(self, sequences: Sequence[Encoded]) -> Launch:
        self.settle(max((sequence.tokens for sequence in sequences), key=len, default=[]))
        return self.current.prepare(sequences)

    def settle(self, longest: list[int]) -> None:
        if not self._ways or len(longest) <= self._checked_length:
            return
        tokens = list(islice(cycle(longest), max(len(longest), _SHORTEST_PROBE)))
        probe = [Encoded(tokens, 1)]
        for fork in (1, min(len(tokens) // 2, 32), len(tokens) - 3):
            other = next(token for token in self._ordinary if token != tokens[fork])
            probe.append(Encoded([*tokens[:fork], other, *tokens[fork + 1 : fork + 32]], 1))
        # Some position encodings stretch to the longest text of a batch, short ones included.
        probe.append(Encoded(tokens[:4], 1))
        expected = score_now(self._plain, probe)
        while self._ways:
            try:
                if not (reason := self._leak(self._ways[0])):
                    gap = largest_gap(self._ways[0].try_hard(probe, self._ordinary), expected)
                    if self._rounding.explains(gap, probe):
                        break
                    reason = f"its log-probs are off by {gap:.2g}"
            except Exception as error:  # each architecture fails in its own way
                if is_out_of_memory(error):
                    raise
                reason = gist(error)
            log.debug("%s does not suit this model: %s.", type(self._ways.pop(0)).__name__, reason)
        else:
            log.warning(
                "This model scores a batch differently (%s), so sentences are scored one at a "
                "time, which is slow.",
                reason,
            )
        self._checked_length = len(tokens)

    def _leak(self, way: Scorer) -> str | None:
        """Unlike the comparison with the plain scorer, this stays sharp in 16 bits."""
        earlier, tokens = self._ordinary[:2], self._ordinary[2:]
        branch = Encoded(tokens, 1)
        one, other = (
            score_now(way, [branch, Encoded(tokens[:2] + [token] * 4, 1)])[:1] for token in earlier
        )
        is_sound = self._rounding.explains(largest_gap(one, other), [branch], same_shape=True)
        return None if is_sound else "its sentences affect each other"


def require_causal(
    network: PreTrainedModel, plain: Scorer, rounding: Rounding, ordinary: list[int]
) -> None:
    """transformers loads some models as causal ones, though they read ahead."""
    name, start = network.name_or_path, ordinary[2:]
    texts = [Encoded(start + [token] * 4, 1) for token in ordinary[:2]] + [Encoded(start, 1)]
    try:
        one, other, short = ([logps[: len(start) - 1]] for logps in score_now(plain, texts))
    except Exception as error:  # it wants other inputs, or gives other outputs
        if is_out_of_memory(error):
            raise
        raise UserError(
            f"{name} cannot score plain text: {gist(error)}. Choose another model."
        ) from error
    if not largest_gap(one, short) < float("inf"):
        raise UserError(f"{name} gives log-probs that are not finite. Try model.dtype=float32.")
    if not (
        rounding.explains(largest_gap(one, other), texts[2:], same_shape=True)
        and rounding.explains(largest_gap(one, short), texts[2:])
    ):
        raise UserError(
            f"{name} reads ahead in a sentence, so it gives no left-to-right probabilities. "
            "Choose a causal language model."
        )
