"""What all the ways of sending a prefix tree through a model have in common."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import pairwise
from random import Random
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers import PreTrainedModel

from ife.backends.hf import devices
from ife.backends.hf.encoding import Encoded
from ife.backends.tree.packing import Answers, Indices, PrefixTree
from ife.backends.tree.plain import log_softmax_
from ife.backends.tree.scorer import BatchLimit, Collect, Launch, score_now
from ife.records import TokenLogps


class Pass(NamedTuple):
    tokens: Indices  # [rows, length]
    depths: Indices  # [rows, length]: the tokens' positions in their sequences
    answers: Answers
    layout: Any
    """What else its scorer must know."""

    @classmethod
    def of(cls, tree: PrefixTree, nodes: Indices, layout: Any) -> Pass:
        return cls(tree.tokens[nodes], tree.depths[nodes], tree.answers(nodes), layout)


class PassScorer(ABC):
    name: ClassVar[str]
    characters_per_token: ClassVar[float] = 8

    def __init__(self, network: PreTrainedModel, max_nodes: int | None = None) -> None:
        self._network, self._asked_nodes = network, max_nodes
        self._limit = BatchLimit("tokens")
        self._device = devices.input_device(network)
        self._parameters = inspect.signature(network.forward).parameters

    @abstractmethod
    def _plan(self, tree: PrefixTree, size: int) -> Iterator[Pass]:
        """Passes of about `size` tokens, which between them hold every node."""

    @abstractmethod
    def _run(self, passes: Sequence[Pass]) -> Generator[Tensor]:
        """For each pass, the logits of its answers' nodes."""

    @property
    def max_nodes(self) -> int:
        return self._limit.allow(self._asked_nodes or devices.nodes_per_tree(self._network))

    def prepare(self, sequences: Sequence[Encoded]) -> Launch:
        if not sequences:
            return lambda: list
        tree, planned = PrefixTree(sequences), self.max_nodes
        plan = list(self._plan(tree, planned))
        ends = np.cumsum([0, *(len(s.tokens) - s.first_scored for s in sequences)]).tolist()

        @torch.no_grad()
        @devices.full_precision()
        def run(size: int) -> list[tuple[Indices, Tensor]]:
            passes = plan if size == planned else list(self._plan(tree, size))
            with closing(self._run(passes)) as logits:
                return [(p.answers.places, self._logps(next(logits), p.answers)) for p in passes]

        def launch() -> Collect:
            found = self._limit.attempt(run, planned)

            def collect() -> list[TokenLogps]:
                logps = np.empty(ends[-1])
                for places, values in found:
                    logps[places] = values.cpu().numpy()
                return [logps[start:end] for start, end in pairwise(ends)]

            return collect

        return launch

    def try_hard(self, sequences: list[Encoded], ordinary: list[int]) -> list[TokenLogps]:
        """Scores them where faults show: from the far end of a full pass into the next one."""
        rng, length = Random(0), min(len(sequences[0].tokens), 12)
        room = self.max_nodes - min(len(sequences[0].tokens), self.max_nodes) // 2 - length // 2
        before: list[Encoded] = []
        nodes: set[tuple[int, ...]] = set()
        while len(nodes) < room:
            before.append(Encoded([0, 0, *rng.choices(ordinary, k=length - 2)], length - 1))
            nodes.update(tuple(before[-1].tokens[:end]) for end in range(1, length))
        return score_now(self, sequences + before)[: len(sequences)]

    def _forward(self, step: Pass, by_depth: bool = True, **inputs: Any) -> tuple[Tensor, Any]:
        """The logits of its answers' nodes, at which alone the head runs, and the whole output."""
        scored, selected = self._send(step.answers.nodes), False

        def select(_: nn.Module, states: tuple[Tensor, ...]) -> Tensor:
            nonlocal selected
            selected = states[0].shape[:-1] == step.tokens.shape
            return (
                states[0].flatten(0, 1)[None, scored.to(states[0].device)]
                if selected
                else states[0]
            )

        if by_depth and "position_ids" in self._parameters:
            inputs["position_ids"] = self._send(step.depths)
        with self._network.get_output_embeddings().register_forward_pre_hook(select):
            output = self._network(input_ids=self._send(step.tokens), **inputs)
        logits = output.logits.flatten(0, 1)
        return logits if selected else logits[scored.to(logits.device)], output

    def _row_logits(self, step: Pass, **inputs: Any) -> Tensor:
        # With no mask, transformers would take each branch for a text of its own.
        unpadded = torch.ones(step.tokens.shape, dtype=torch.long, device=self._device)
        return self._forward(step, attention_mask=unpadded, use_cache=False, **inputs)[0]

    def _logps(self, logits: Tensor, answers: Answers) -> Tensor:
        """Nothing here reads a value back, so a GPU runs a whole batch unattended."""
        logps = log_softmax_(logits.float())
        return logps[self._send(answers.rows), self._send(answers.tokens)]

    def _send(self, array: NDArray[Any]) -> Tensor:
        tensor = torch.from_numpy(np.ascontiguousarray(array))
        if self._device.type == "cuda":
            return tensor.pin_memory().to(self._device, non_blocking=True)
        return tensor.to(self._device)
