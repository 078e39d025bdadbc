"""The prefix-tree scorer: every distinct prefix goes through the model once."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import PreTrainedModel

from ife.backends import hardware
from ife.backends.encoding import Encoded
from ife.backends.packing import PackedTree, pack
from ife.backends.scorer import Collect, Launch, TokenLogps
from ife.backends.tree_attention import TreeBlocks, tree_attention


class TreeScorer:
    name = "tree"

    def __init__(self, network: PreTrainedModel, max_nodes: int | None = None) -> None:
        self._network = network
        self._max_nodes = max_nodes
        self._device = network.device

    def prepare(self, sequences: Sequence[Encoded]) -> Launch:
        trees = list(pack(sequences, self._max_nodes or hardware.nodes_per_tree(self._network)))
        ends = np.cumsum([0, *(len(s.tokens) - s.first_scored for s in sequences)]).tolist()

        @torch.no_grad()
        def launch() -> Collect:
            with tree_attention(self._network):
                answers = [self._answers(tree) for tree in trees]

            def collect() -> list[TokenLogps]:
                logps = np.empty(ends[-1])
                for tree, values in zip(trees, answers, strict=True):
                    logps[tree.answer_places] = values.cpu().numpy()
                return [logps[start:end] for start, end in pairwise(ends)]

            return collect

        return launch

    def _answers(self, tree: PackedTree) -> Tensor:
        """Nothing here reads a value back, so a GPU runs the whole tree unattended."""
        hidden = ~self._send(tree.block_mask)[:, None]
        mask = torch.zeros(hidden.shape, dtype=self._network.dtype, device=self._device)
        mask.masked_fill_(hidden, -np.inf)
        logits: Tensor = self._network(
            input_ids=self._send(tree.tokens)[None],
            position_ids=self._send(tree.depths)[None],
            tree_blocks=TreeBlocks(self._send(tree.block_keys), mask, int(tree.depths.max())),
            logits_to_keep=self._send(tree.scored_nodes),  # the head runs only at these
            use_cache=False,
        ).logits[0]
        logits = logits.float()
        # In place on a CPU, where fresh memory costs more than the arithmetic.
        logps = torch.log_softmax(logits, -1, out=logits if logits.is_cpu else None)
        return logps[self._send(tree.answer_rows), self._send(tree.answer_tokens)]

    def _send(self, array: NDArray[Any]) -> Tensor:
        tensor = torch.from_numpy(array)
        if self._device.type == "cuda":
            return tensor.pin_memory().to(self._device, non_blocking=True)
        return tensor.to(self._device)
