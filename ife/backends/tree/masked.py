"""The prefix tree in short rows, for models that keep their own attention, as ALiBi's do.

The model prepares its masks and biases as if a row were one text. Hooks then look each node up in
them by its depth, and hide all but its ancestors.
"""

import inspect
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ife.backends.hf.layers import blocks_of
from ife.backends.hf.precision import working_dtype
from ife.backends.tree.packing import PrefixTree
from ife.backends.tree.passes import Pass, PassScorer

_MOST_NODES = {"cpu": 256}  # since attention costs the square of a row's length
_MOST_NODES_ON_A_GPU = 2048


class MaskedTreeScorer(PassScorer):
    name = "tree"

    @property
    def max_nodes(self) -> int:
        return min(super().max_nodes, _MOST_NODES.get(self._device.type, _MOST_NODES_ON_A_GPU))

    def _plan(self, tree: PrefixTree, size: int) -> Iterator[Pass]:
        start = 0
        while start < tree.size:
            above = tree.path_to(start)  # read again, so a long path makes for a long row
            is_short_of_memory = self._limit.allow(size + 1) == size
            count = max(size - len(above), size // 2 + 1 if is_short_of_memory else 2 * len(above))
            own = np.arange(start, start := min(start + count, tree.size))
            padding = np.full(-(len(above) + len(own)) % 16, tree.size)
            nodes = np.concatenate([above, own, padding])
            answers = tree.answers(np.append(np.full(len(above), tree.size), own))
            yield Pass(
                tree.tokens[nodes][None], tree.depths[nodes][None], answers, tree.sees(nodes, nodes)
            )

    def _run(self, passes: Sequence[Pass]) -> Generator[Tensor]:
        modules = self._network.named_modules()
        # A row would run past its last position, and a GPU does not recover from a bad index.
        if "position_ids" not in self._parameters and any(
            isinstance(module, nn.Embedding) and "posit" in name for name, module in modules
        ):
            raise NotImplementedError("its positions cannot be set")
        for step in passes:
            with ExitStack() as stack:
                self._rearrange(step, stack)
                yield self._row_logits(step)

    def _rearrange(self, step: Pass, stack: ExitStack) -> None:
        depths, is_ancestor = self._send(step.depths[0]), self._send(step.layout)
        length, deepest = len(depths), int(step.depths.max())
        # What the first position may not see of the second stands for "hidden", in any convention.
        queries, keys = (
            torch.where(is_ancestor, depths[:, None], 0),
            torch.where(is_ancestor, depths, 1),
        )

        @cache
        def rearranged(name: str, value: Tensor | None) -> Tensor | None:
            if value is None:
                mask = torch.where(is_ancestor, 0, -np.inf)[None, None]
                return mask.to(working_dtype(self._network))
            if name in ("alibi", "position_bias"):  # BLOOM counts from the start, MPT from the end
                return value[..., depths.to(value.device) - (name != "alibi") * (deepest + 1)]
            return value[..., queries.to(value.device), keys.to(value.device)]

        def before_block(block: nn.Module, inputs: Any, named: dict[str, Any]) -> Any:
            given = (
                dict(zip(inspect.signature(block.forward).parameters, inputs, strict=False)) | named
            )
            for name, value in given.items():
                is_bias = name in ("alibi", "position_bias") and value is not None
                is_mask = isinstance(value, Tensor) and value.shape[2:] == (length, length)
                if is_bias or is_mask or (name == "attention_mask" and value is None):
                    given[name] = rearranged(name, value)
            return tuple(given.values())[: len(inputs)], {name: given[name] for name in named}

        for block in blocks_of(self._network):
            stack.enter_context(block.register_forward_pre_hook(before_block, with_kwargs=True))
            for module in block.modules():  # GPT-Neo keeps its window in a buffer
                for name, buffer in list(module.named_buffers(recurse=False)):
                    if buffer.dim() == 4 and buffer.shape[2] == buffer.shape[3]:
                        stack.callback(setattr, module, name, buffer)
                        setattr(module, name, rearranged(name, buffer))
