"""Merges token sequences into one prefix tree, whose nodes are numbered in depth-first order."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ife.backends.hf.encoding import MARK, Encoded

type Indices = NDArray[np.int64]


class Answers(NamedTuple):
    """The log-probs that some nodes predict."""

    nodes: Indices  # [scored]: the places, among those nodes, of the ones that predict any
    rows: Indices  # [answers]: for each log-prob, its place in `nodes`,
    tokens: Indices  # [answers]: its token,
    places: Indices  # [answers]: and its place among all sequences' log-probs, end to end


class PrefixTree:
    """A node is a token that something follows, stored once for all sequences that reach it.

    One more node, numbered `size`, serves as padding. It is no other node's ancestor.
    """

    def __init__(self, sequences: Sequence[Encoded]) -> None:
        counts = np.array([len(s.tokens) - s.first_scored for s in sequences])
        # Sorted, each sequence shares its longest prefix with the one before it.
        order = sorted(range(len(sequences)), key=lambda index: sequences[index].tokens)
        first_scored = np.array([sequences[index].first_scored for index in order])
        lengths = np.array([len(sequences[index].tokens) for index in order])
        columns = np.arange(lengths.max())
        tokens = np.full((len(order), len(columns)), -1)
        in_order = chain.from_iterable(sequences[index].tokens for index in order)
        tokens[columns < lengths[:, None]] = np.fromiter(in_order, np.int64, lengths.sum())
        is_node = columns < lengths[:, None] - 1
        is_new = is_node.copy()
        is_new[1:] &= ~np.logical_and.accumulate((tokens[1:] == tokens[:-1]) & is_node[:-1], axis=1)

        rows, depths = is_new.nonzero()
        self.size = len(rows)
        self._rows, self.depths = np.append(rows, 0), np.append(depths, 0)
        self.tokens = tokens[self._rows, self.depths]
        paths = np.zeros_like(tokens)
        paths[rows, depths] = np.arange(self.size)
        self._paths = np.maximum.accumulate(paths, axis=0)  # a shared node is its depth's latest
        by_depth = depths.argsort(kind="stable")
        self._next_at_depth = np.full(self.size + 1, self.size)
        is_level = np.diff(depths[by_depth]) == 0
        self._next_at_depth[by_depth[:-1][is_level]] = by_depth[1:][is_level]
        self._next_at_depth[self.size] += 1

        row, depth = (is_node & (columns >= first_scored[:, None] - 1)).nonzero()
        by_node = self._paths[row, depth].argsort()
        row, depth = row[by_node], depth[by_node]
        self._answer_counts = np.bincount(self._paths[row, depth], minlength=self.size + 1)
        self._first_answers = self._answer_counts.cumsum() - self._answer_counts
        self._answer_tokens = tokens[row, depth + 1] % MARK
        self._answer_places = ((counts.cumsum() - counts)[order] - first_scored + 1)[row] + depth

    def above(self, nodes: Indices, width: int) -> Indices:
        """[nodes, width]: each one's ancestors from the root down, and then padding."""
        levels = np.arange(width)
        paths = self._paths[self._rows[nodes][:, None], levels.clip(max=self._paths.shape[1] - 1)]
        above: Indices = np.where(levels < self.depths[nodes][:, None], paths, self.size)
        return above

    def path_to(self, node: int) -> Indices:
        return self._paths[self._rows[node], : self.depths[node]]

    def sees(self, queries: Indices, keys: Indices) -> NDArray[np.bool_]:
        """[..., queries, keys]: whether a key is the query or one of its ancestors."""
        queries, keys = queries[..., :, None], keys[..., None, :]
        is_within = (keys <= queries) & (queries < self._next_at_depth[keys])
        sees: NDArray[np.bool_] = is_within & (self.depths[keys] <= self.depths[queries])
        return sees

    def answers(self, nodes: Indices) -> Answers:
        distinct, places = np.unique(nodes, return_index=True)
        counts = self._answer_counts[distinct]
        distinct, places, counts = (each[counts > 0] for each in (distinct, places, counts))
        rows = np.arange(len(counts)).repeat(counts)
        found = (
            np.arange(len(rows)) + (self._first_answers[distinct] - counts.cumsum() + counts)[rows]
        )
        # A head wants at least one row.
        places = places if len(places) else np.zeros(1, np.int64)
        return Answers(places, rows, self._answer_tokens[found], self._answer_places[found])
