"""The size of the error signal that a prime would send back through the model."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor

from ife.backends.hf.devices import full_precision
from ife.backends.hf.language_model import LanguageModel
from ife.backends.hf.layers import blocks_of
from ife.backends.hf.precision import loss_scale
from ife.backends.tree.plain import next_token_logps, padded
from ife.modes.finetune.updates import restoring
from ife.modes.mode import Batches, Mode
from ife.records import Corpus, Need, Request, TokenScores, Unit, UnitScores, UserError


class GradientNorms(Mode, frozen=True):
    """Of a prime's mean token loss, over all the weights. A unit has no targets."""

    @property
    def need(self) -> Need:
        return Need.GRADIENTS

    def score(self, model: LanguageModel, units: Sequence[Unit], corpus: Corpus) -> Batches:
        blocks = blocks_of(model.network)
        # Layer 0 has what lies outside the blocks: the embeddings, the last norm and the head.
        layer_of = {w: layer for layer, block in enumerate(blocks, 1) for w in block.parameters()}
        norms: dict[int, list[Tensor]] = defaultdict(list)
        scale = loss_scale(model.network)

        def measure(weight: Any) -> None:
            # By rows first: one float32 sum over millions of squares would lose the small ones.
            rows = torch.linalg.vector_norm(weight.grad, dim=-1, dtype=torch.float32)
            norms[layer_of.get(weight, 0)].append(rows.square().sum().to(model.device))
            weight.grad = None  # so that only one gradient at a time takes memory

        with ExitStack() as undo:
            undo.enter_context(restoring(model, model.network.zero_grad))
            undo.enter_context(full_precision())
            for weight in model.network.requires_grad_(True).parameters():
                undo.enter_context(weight.register_post_accumulate_grad_hook(measure))
            for unit in units:
                (prime,) = model.encoder.encode([Request(unit.prime)])
                logps = next_token_logps(
                    model.network, padded([prime], model.device), prime.first_scored
                )
                norms.clear()
                (scale * logps.mean()).backward()
                squares = [float(sum(norms[n])) / scale**2 for n in range(len(blocks) + 1)]
                if not math.isfinite(sum(squares)):
                    raise UserError(
                        f"The gradient of {unit.prime!r} overflows. Use model.dtype=float32."
                    )
                found = {
                    f"gradient_norm_layer_{n}": square**0.5 for n, square in enumerate(squares)
                }
                own = TokenScores(logps[0].detach().cpu().double().numpy(), prime.ends)
                yield [UnitScores(unit, (), own, {"gradient_norm": sum(squares) ** 0.5, **found})]
