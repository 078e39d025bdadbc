"""Merges token sequences into prefix trees, each laid out as one row in depth-first order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ife.backends.hf.encoding import MARK, Encoded

Indices: TypeAlias = NDArray[np.int64]

_MIN_BLOCK = 16
_NONE = -1


@dataclass(frozen=True)
class PackedTree:
    """A node is a token that something follows, stored once for all sequences that reach it."""

    tokens: Indices  # [nodes]
    depths: Indices  # [nodes]: a node's position in its sequences
    block_keys: Indices  # [blocks, keys]: the nodes that a block of nodes may look at
    block_mask: NDArray[np.bool_]  # [blocks, block, keys]: which of those are a node's ancestors
    scored_nodes: Indices  # [scored]: the nodes whose predictions are wanted
    answer_rows: Indices  # [answers]: for each wanted log-prob, its place in `scored_nodes`,
    answer_tokens: Indices  # [answers]: its token,
    answer_places: Indices  # [answers]: and its place among all sequences' log-probs, end to end


def pack(sequences: Sequence[Encoded], max_nodes: int) -> Iterator[PackedTree]:
    """Trees of at most `max_nodes` nodes, unless one sequence alone has more."""
    if not sequences:
        return
    counts = np.array([len(s.tokens) - s.first_scored for s in sequences])
    # Sorted, each sequence shares its longest prefix with the one before it.
    order = sorted(range(len(sequences)), key=lambda index: sequences[index].tokens)
    first_place = (counts.cumsum() - counts)[order]
    first_scored = np.array([sequences[index].first_scored for index in order])
    lengths = np.array([len(sequences[index].tokens) for index in order])

    columns = np.arange(lengths.max())
    tokens = np.full((len(order), len(columns)), _NONE)
    tokens[columns < lengths[:, None]] = list(
        chain.from_iterable(sequences[index].tokens for index in order)
    )
    is_node = columns < lengths[:, None] - 1
    is_new = is_node.copy()
    is_new[1:] &= ~np.logical_and.accumulate((tokens[1:] == tokens[:-1]) & is_node[:-1], axis=1)
    predicts_answer = is_node & (columns >= first_scored[:, None] - 1)
    places = (first_place - first_scored + 1)[:, None] + columns

    nodes_so_far = is_new.sum(axis=1).cumsum()
    start = 0
    while start < len(order):
        is_new[start] = is_node[start]  # a new tree inherits nothing
        room = max_nodes - (lengths[start] - 1)
        stop = int(np.searchsorted(nodes_so_far, nodes_so_far[start] + room, side="right"))
        rows = slice(start, max(stop, start + 1))
        yield _tree(tokens[rows], is_new[rows], predicts_answer[rows], places[rows])
        start = rows.stop


def _tree(
    tokens: Indices, is_new: NDArray[np.bool_], predicts_answer: NDArray[np.bool_], places: Indices
) -> PackedTree:
    """All arguments are [sequences, positions]."""
    rows, depths = is_new.nonzero()
    paths = np.full(tokens.shape, _NONE)
    paths[rows, depths] = np.arange(len(rows))
    paths = np.maximum.accumulate(paths, axis=0)  # a shared node is the latest one at its depth

    # Blocks grow with the depth, so that gathering their keys never more than triples the memory.
    block = max(_MIN_BLOCK, 1 << (int(depths.max()) // 2).bit_length())
    padding = (0, -len(rows) % block)  # copies of the root
    rows, depths = np.pad(rows, padding), np.pad(depths, padding)
    block_keys, block_mask = _attention_blocks(paths[rows], depths, block)

    asking, position = predicts_answer.nonzero()
    scored_nodes, answer_rows = np.unique(paths[asking, position], return_inverse=True)
    return PackedTree(
        tokens=tokens[rows, depths],
        depths=depths,
        block_keys=block_keys,
        block_mask=block_mask,
        scored_nodes=scored_nodes,
        answer_rows=answer_rows,
        answer_tokens=tokens[asking, position + 1] % MARK,
        answer_places=places[asking, position],
    )


def _attention_blocks(
    paths: Indices, depths: Indices, block: int
) -> tuple[Indices, NDArray[np.bool_]]:
    """In depth-first order, a node's ancestors are in its block or above the block's first node."""
    own = np.arange(len(depths)).reshape(-1, block)
    width = -(-int(depths[::block].max()) // 8) * 8  # GPU attention kernels want aligned masks
    levels = np.arange(width).clip(max=paths.shape[1] - 1)
    inherited = np.where(np.arange(width) < depths[::block, None], paths[::block][:, levels], _NONE)
    keys = np.concatenate([inherited, own], axis=1)

    is_key, keys = keys != _NONE, keys.clip(min=0)
    key_depths = depths[keys][:, None, :]
    on_path = paths[own[:, :, None], key_depths] == keys[:, None, :]
    is_ancestor = on_path & (key_depths <= depths[own][:, :, None]) & is_key[:, None, :]
    # Padding has no ancestors, and a softmax needs something to attend to.
    return keys, is_ancestor | ((keys[:, None, :] == own[:, :, None]) & is_key[:, None, :])
