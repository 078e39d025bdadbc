"""The prefix tree in rows, with attention of our own behind transformers' attention interface.

A dense tree mask costs the square of the row's length. Here each small block of nodes attends only
to itself and to the path above it. A row hands the keys of its last path to the next row, so every
node goes through the model once, however long a context is.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface

from ife.backends.tree.packing import PrefixTree
from ife.backends.tree.passes import Pass, PassScorer

_NAME = "ife_tree"
_MIN_BLOCK = 16


class _Blocks(NamedTuple):
    """In depth-first order, a node's ancestors are in its block or above the block's first node.

    Nodes are numbered along the path above the row, and then along the row.
    """

    keys: Any  # [blocks, keys]: the nodes that a block may look at
    is_ancestor: Any  # [blocks, block, keys]
    key_depths: Any  # [blocks, keys], which end with the block's own
    next_path: Any  # the path above the next row


@dataclass
class _Row:
    blocks: _Blocks
    paths: deque[tuple[Tensor, Tensor]]
    """For each layer in turn, the keys and values of the path above a row."""
    is_first: bool
    masks: dict[Any, Tensor] = field(default_factory=dict)

    def mask(self, window: Callable[..., Tensor] | None, query: Tensor) -> Tensor:
        """[blocks, 1, block, keys], additive. `window` is the model's own rule for positions."""
        if (window, query.device) not in self.masks:
            _, allowed, depths, _ = self.blocks
            if window:
                allowed = allowed & window(
                    0, 0, depths[:, -allowed.shape[1] :, None], depths[:, None]
                )
            mask = torch.where(allowed, 0, -np.inf)[:, None]
            self.masks[window, query.device] = mask.to(query)
        return self.masks[window, query.device]

    def gather(self, key: Tensor, value: Tensor) -> list[Tensor]:
        """[1, key heads, nodes, width] -> [blocks, key heads, keys, width]"""
        by_node = [states[0].transpose(0, 1) for states in (key, value)]
        if not self.is_first:
            by_node = [torch.cat(pair) for pair in zip(self.paths.popleft(), by_node, strict=True)]
        keys, path = self.blocks.keys.to(key.device), self.blocks.next_path.to(key.device)
        self.paths.append((by_node[0].index_select(0, path), by_node[1].index_select(0, path)))
        gathered = (states.index_select(0, keys.flatten()) for states in by_node)
        return [states.unflatten(0, keys.shape).transpose(1, 2) for states in gathered]


def _attend(
    module: nn.Module,
    query: Tensor,  # [1, heads, nodes, width]
    key: Tensor,
    value: Tensor,
    attention_mask: Any,
    *,
    tree_row: _Row,
    scaling: float | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,  # [heads]: the logit of a sink
    **unused: Any,
) -> tuple[Tensor, None]:
    if isinstance(attention_mask, Tensor) or unused.get("position_bias") is not None:
        raise NotImplementedError("it biases its attention")
    mask = tree_row.mask(attention_mask, query)
    blocks, _, block, _ = mask.shape
    _, heads, nodes, _ = query.shape
    key_heads = key.shape[1]
    sharing = heads // key_heads
    keys, values = tree_row.gather(key, value)
    # Query heads that share a key head attend as further rows of one block.
    queries = query.reshape(key_heads, sharing, blocks, block, -1).movedim(2, 0).flatten(2, 3)
    mask = mask if sharing == 1 else mask.repeat(1, 1, sharing, 1)
    if softcap is None and s_aux is None:
        output = scaled_dot_product_attention(queries, keys, values, mask, scale=scaling)
    else:
        scores = (queries @ keys.mT * (scaling or query.shape[-1] ** -0.5)).float()
        scores = (scores if softcap is None else (scores / softcap).tanh() * softcap) + mask
        weights = scores.softmax(-1)
        if s_aux is not None:
            sinks = s_aux.reshape(key_heads, sharing, 1).repeat_interleave(block, dim=1)
            weights = weights * (scores.logsumexp(-1, keepdim=True) - sinks).sigmoid()
        output = weights.to(value.dtype) @ values
    return output.unflatten(2, (sharing, block)).movedim(3, 1).reshape(1, nodes, heads, -1), None


AttentionInterface.register(_NAME, _attend)
# In place of its mask, each layer gets the rule from which that would be made.
AttentionMaskInterface.register(_NAME, lambda *, mask_function, **_: mask_function)


class TreeScorer(PassScorer):
    name = "tree"

    def _plan(self, tree: PrefixTree, size: int) -> Iterator[Pass]:
        # Blocks grow with the depth, or gathering their keys would multiply the memory.
        wanted = min(int(tree.depths.max()), size // 4) // 2
        block = max(_MIN_BLOCK, 1 << wanted.bit_length())
        size = size // block * block or size
        for start in range(0, tree.size, size):
            stop = min(start + size, tree.size)
            own = np.append(np.arange(start, stop), np.full((start - stop) % block, tree.size))
            queries = own.reshape(-1, block)
            width = -(-int(tree.depths[own[::block]].max()) // 8) * 8  # GPUs want aligned masks
            keys = np.hstack([tree.above(own[::block], width), queries])
            known = np.append(tree.path_to(start), own)
            places = known.searchsorted(keys).clip(max=len(known) - 1)
            next_path = known.searchsorted(tree.path_to(stop))
            blocks = _Blocks(places, tree.sees(queries, keys), tree.depths[keys], next_path)
            yield Pass.of(tree, own[None], blocks)

    def _run(self, passes: Sequence[Pass]) -> Generator[Tensor]:
        network, usual = self._network, self._network.config._attn_implementation
        paths: deque[tuple[Tensor, Tensor]] = deque()
        try:
            network.set_attn_implementation(_NAME)
            if (
                network.config._attn_implementation != _NAME
                or "position_ids" not in self._parameters
            ):
                raise NotImplementedError("its attention cannot be replaced")
            for number, step in enumerate(passes):
                row = _Row(_Blocks(*map(self._send, step.layout)), paths, not number)
                yield self._row_logits(step, tree_row=row)
        finally:
            network.set_attn_implementation(usual)
