"""A loaded model, behind the one narrow interface that the modes use."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ife.backends import hardware
from ife.backends.checked_tree import CheckedTree
from ife.backends.cpu_kernels import CpuKernels
from ife.backends.encoding import Encoded, Encoder
from ife.backends.plain import PlainScorer
from ife.backends.scorer import Collect, Scorer, TokenLogps, score_now
from ife.backends.tree import TreeScorer
from ife.records import SCORING_TOLERANCE, Request, UserError


class LanguageModel:
    def __init__(
        self,
        network: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        *,
        provenance: Mapping[str, Any],
        use_tree: bool = True,
        batch_nodes: int | None = None,
        cpu_kernels: bool = True,
    ) -> None:
        self.network = network.eval().requires_grad_(False)
        self._provenance = provenance
        context_length = getattr(network.config.get_text_config(), "max_position_embeddings", None)
        self.encoder = Encoder(tokenizer, context_length)
        self.kernels = CpuKernels(network, cpu_kernels and network.device.type == "cpu")

        rounding = max(SCORING_TOLERANCE, 128 * torch.finfo(network.dtype).eps)
        # Inputs of one shape round alike in any type, unless they are routed to different experts.
        has_experts = any("expert" in name for name, _ in network.named_modules())
        leak = rounding if has_experts else SCORING_TOLERANCE
        self._scorer: Scorer = PlainScorer(network, network.device)
        self._refuse_unless_causal(leak)
        if use_tree:
            tree = TreeScorer(network, batch_nodes)
            self._scorer = CheckedTree(tree, self._scorer, rounding, leak)

    def score(self, requests: Sequence[Request]) -> list[TokenLogps]:
        return score_now(self._scorer, self.encoder.encode(requests))

    def score_each(self, batches: Iterable[Sequence[Request]]) -> Iterator[list[TokenLogps]]:
        """`score` for each batch, preparing the next while the device works on the last.

        A batch is launched before the next is asked for, so weights may change between batches.
        """
        collect: Collect | None = None
        for requests in batches:
            launch = self._scorer.prepare(self.encoder.encode(requests))
            if collect:
                yield collect()
            collect = launch()
        if collect:
            yield collect()

    def fixed_weights(self) -> AbstractContextManager[None]:
        """A promise that no weight changes within this block, which allows faster kernels."""
        return self.kernels.packed_weights()

    def describe(self) -> dict[str, Any]:
        return {
            "model": {**self._provenance, "dtype": str(self.network.dtype).removeprefix("torch.")},
            "hardware": hardware.describe(self.network.device),
            "scoring": {"path": self._scorer.name, "kernels": self.kernels.name},
        }

    def _refuse_unless_causal(self, tolerance: float) -> None:
        """transformers loads BERT and its kin as causal models, though they read ahead."""
        start = [1, 2, 3]
        endings = [Encoded(start + [token] * 4, 1) for token in (4, 5)]
        one, other = (logps[: len(start) - 1] for logps in score_now(self._scorer, endings))
        if np.abs(one - other).max() > tolerance:
            raise UserError(
                f"{self.network.name_or_path} reads ahead in a sentence, so it gives no "
                "left-to-right probabilities. Choose a causal language model."
            )
