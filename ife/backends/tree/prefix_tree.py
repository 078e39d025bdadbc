"""The prefix-tree scorer: every distinct prefix goes through the model once."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import PreTrainedModel

from ife.backends.hf import devices
from ife.backends.hf.encoding import Encoded
from ife.backends.tree.attention import TreeBlocks, tree_attention
from ife.backends.tree.packing import PackedTree, pack
from ife.backends.tree.scorer import BatchLimit, Collect, Launch, TokenLogps


class TreeScorer:
    name = "tree"

    def __init__(self, network: PreTrainedModel, max_nodes: int | None = None) -> None:
        self._network = network
        self._asked_nodes = max_nodes
        self._limit = BatchLimit("tokens")
        self._device = devices.input_device(network)
        self._is_split = len(devices.working_devices(network)) > 1

    @property
    def max_nodes(self) -> int:
        return self._limit.allow(self._asked_nodes or devices.nodes_per_tree(self._network))

    def prepare(self, sequences: Sequence[Encoded]) -> Launch:
        planned = self.max_nodes
        packed = list(pack(sequences, planned))
        ends = np.cumsum([0, *(len(s.tokens) - s.first_scored for s in sequences)]).tolist()

        @torch.no_grad()
        @devices.full_precision()
        def run(nodes: int) -> tuple[list[PackedTree], list[Tensor]]:
            trees = packed if nodes == planned else list(pack(sequences, nodes))
            with tree_attention(self._network):
                return trees, [self._answers(tree) for tree in trees]

        def launch() -> Collect:
            trees, answers = self._limit.attempt(run, planned)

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
        # accelerate would move a tensor to the first GPU, and the head may be on another.
        scored = tree.scored_nodes if self._is_split else self._send(tree.scored_nodes)
        logits: Tensor = self._network(
            input_ids=self._send(tree.tokens)[None],
            position_ids=self._send(tree.depths)[None],
            tree_blocks=TreeBlocks(self._send(tree.block_keys), mask, int(tree.depths.max())),
            logits_to_keep=scored,  # the head runs only at these
            use_cache=False,
        ).logits[0]
        if len(logits) != len(scored):  # this model's head takes no indices
            logits = logits[scored]
        logits = logits.float()
        # In place on a CPU, where fresh memory costs more than the arithmetic.
        logps = torch.log_softmax(logits, -1, out=logits if logits.is_cpu else None)
        return logps[self._send(tree.answer_rows), self._send(tree.answer_tokens)]

    def _send(self, array: NDArray[Any]) -> Tensor:
        tensor = torch.from_numpy(array)
        if self._device.type == "cuda":
            return tensor.pin_memory().to(self._device, non_blocking=True)
        return tensor.to(self._device)
