"""Attention over a packed prefix tree, plugged in through transformers' attention interface.

A dense tree mask costs the square of the row's length. Here each small block of nodes attends only
to itself and to the path above it, so one row can hold a whole batch.
"""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, PreTrainedModel

_NAME = "ife_tree"
_WINDOWS = ("sliding_window", "attention_chunk_size")


class TreeBlocks(NamedTuple):
    keys: Tensor  # [blocks, keys] node indices
    mask: Tensor  # [blocks, 1, block, keys], additive
    depth: int  # of the deepest node


def _attend(
    module: nn.Module,
    query: Tensor,  # [1, heads, nodes, width]
    key: Tensor,  # [1, key heads, nodes, width]
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    tree_blocks: TreeBlocks,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    **unused: Any,
) -> tuple[Tensor, None]:
    blocks, _, block, keys = tree_blocks.mask.shape
    # Some models leave their window to the mask, which the tree replaces.
    config = getattr(module, "config", None)
    windows = sliding_window, *(getattr(config, name, None) for name in _WINDOWS)
    if any(window and 0 < window <= tree_blocks.depth for window in windows):
        raise NotImplementedError("its attention window is shorter than the text")
    if attention_mask is not None or unused.get("position_bias") is not None:
        raise NotImplementedError("it biases its attention")
    if s_aux is not None:
        raise NotImplementedError("it has attention sinks")
    _, heads, nodes, _ = query.shape
    key_heads = key.shape[1]
    sharing = heads // key_heads

    def gathered(states: Tensor) -> Tensor:  # -> [blocks, key heads, keys, width]
        by_node = states[0].transpose(0, 1).index_select(0, tree_blocks.keys.flatten())
        return by_node.view(blocks, keys, key_heads, -1).transpose(1, 2)

    # Query heads that share a key head attend as further rows of one block.
    queries = query.reshape(key_heads, sharing, blocks, block, -1).movedim(2, 0).flatten(2, 3)
    mask = tree_blocks.mask if sharing == 1 else tree_blocks.mask.repeat(1, 1, sharing, 1)
    if softcap is None:
        output = scaled_dot_product_attention(
            queries, gathered(key), gathered(value), mask, scale=scaling
        )
    else:
        scores = queries @ gathered(key).mT * (scaling or query.shape[-1] ** -0.5)
        capped = (scores.float() / softcap).tanh() * softcap
        output = (capped + mask).softmax(-1).to(value.dtype) @ gathered(value)
    return output.unflatten(2, (sharing, block)).movedim(3, 1).reshape(1, nodes, heads, -1), None


AttentionInterface.register(_NAME, _attend)


@contextmanager
def tree_attention(network: PreTrainedModel) -> Iterator[None]:
    """Within this block the network takes `tree_blocks=` in place of an attention mask."""
    if "position_ids" not in inspect.signature(network.forward).parameters:
        raise NotImplementedError("it takes no positions")
    usual = network.config._attn_implementation
    network.set_attn_implementation(_NAME)
    try:
        if network.config._attn_implementation != _NAME:
            raise NotImplementedError("its attention cannot be replaced")
        yield
    finally:
        network.set_attn_implementation(usual)
