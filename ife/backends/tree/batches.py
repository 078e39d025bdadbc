"""The prefix tree with a row for each branch, for models that mix tokens outside attention."""

import pickle
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from torch import Tensor, nn

from ife.backends.hf import devices
from ife.backends.hf.encoding import Encoded
from ife.backends.hf.kernels import linear_layers
from ife.backends.hf.state_space import steps_in_place
from ife.backends.tree.packing import Indices, PrefixTree
from ife.backends.tree.passes import Pass, PassScorer
from ife.backends.tree.scorer import score_now
from ife.records import TokenLogps

_CACHES = ("cache", "past_key_values", "cache_params")  # by the version of transformers
_TOKENS_A_PASS_COSTS = 32  # since it reads all the weights, however few tokens it has


class BatchScorer(PassScorer):
    """Whole sequences side by side, padded on the right, where earlier tokens cannot see it."""

    name = "batches"
    characters_per_token = 2.0

    def try_hard(self, sequences: list[Encoded], ordinary: list[int]) -> list[TokenLogps]:
        return score_now(self, sequences)

    def _plan(self, tree: PrefixTree, size: int) -> Iterator[Pass]:
        for branches in _branches(tree, size // (int(tree.depths.max()) + 1)):
            yield Pass.of(tree, branches, None)

    def _run(self, passes: Sequence[Pass]) -> Generator[Tensor]:
        for step in passes:  # the model numbers the positions itself, since not all begin at 0
            yield self._forward(step, by_depth=False, use_cache=False)[0]


class CacheScorer(BatchScorer):
    """One depth a pass. As in beam search, each node takes up its parent's row of the cache."""

    name = "cache"
    characters_per_token = 8.0
    _is_on_trial = False
    _bytes_per_row = 1

    def try_hard(self, sequences: list[Encoded], ordinary: list[int]) -> list[TokenLogps]:
        self._is_on_trial = True
        try:
            return score_now(self, sequences)
        finally:
            self._is_on_trial = False

    def _plan(self, tree: PrefixTree, size: int) -> Iterator[Pass]:
        rows = min(size, devices.working_bytes(self._network) // 2 // self._bytes_per_row)
        for branches in _branches(tree, rows):
            is_new = np.diff(branches, axis=0, prepend=-1) != 0
            is_apart = np.logical_or.accumulate(is_new, axis=1)
            is_new &= branches != tree.size
            first = self._first_length(is_apart.sum(axis=0), is_new.sum(axis=0), size)
            yield Pass.of(tree, branches[is_apart[:, first - 1], :first], None)
            parents = is_apart[:, first - 1].cumsum() - 1
            for depth in range(first, branches.shape[1]):
                own = is_new[:, depth]
                yield Pass.of(tree, branches[own, depth, None], parents[own])
                parents = own.cumsum() - 1

    def _first_length(self, rows: Indices, widths: Indices, size: int) -> int:
        """The first pass takes whole beginnings, for as long as that is the cheaper way."""
        lengths = np.arange(1, len(rows) + 1)
        if self._is_on_trial:
            return max(2, len(rows) - 16)
        later = (widths + _TOKENS_A_PASS_COSTS).cumsum()
        costs = rows * lengths + later[-1] - later
        fits = (rows * lengths <= size) | (rows == 1) | (lengths == 2)
        return int(np.where(fits & (lengths > 1), costs, np.inf).argmin()) + 1

    def _run(self, passes: Sequence[Pass]) -> Generator[Tensor]:
        name = next((name for name in _CACHES if name in self._parameters), None)
        if not name:
            raise NotImplementedError("it has no cache")
        cache: Any = None
        layers = linear_layers(self._network).values()
        for step in passes:
            if step.layout is None:
                cache = None
            else:
                cache.reorder_cache(self._send(step.layout))
            with steps_in_place(self._network), ExitStack() as hooks:
                for layer in layers:
                    hooks.enter_context(layer.register_forward_pre_hook(_row_major))
                logits, output = self._forward(step, use_cache=True, **{name: cache})
            cache = output[name]
            if self._is_on_trial and step is passes[-1]:  # caches have no common way to tell a size
                self._bytes_per_row = len(pickle.dumps(cache)) // len(step.tokens)
            yield logits
            del logits, output


def _row_major(_: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """Mamba transposes its states, and torch would then multiply them one row at a time."""
    return tuple(each.flatten().view(each.shape) for each in inputs)


def _branches(tree: PrefixTree, count: int) -> Iterator[Indices]:
    """[count, length]: the nodes from the root to each leaf, and then padding."""
    leaves = np.flatnonzero(np.diff(tree.depths) <= 0)
    for some in np.array_split(leaves, -(-len(leaves) // max(count, 1))):
        branches = tree.above(some, int(tree.depths[some].max()) + 1)
        branches[np.arange(len(some)), tree.depths[some]] = some
        yield branches
