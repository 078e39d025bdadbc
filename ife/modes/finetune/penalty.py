"""The authors' penalty on a change in the loss on filler text."""

import re
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from ife.backends.hf.language_model import LanguageModel
from ife.backends.tree.plain import next_token_logps
from ife.records import Request, UserError
from ife.text_file import as_displayed, read_text

DEFAULT_FILLER = Path(__file__).with_name("filler.txt")


def read_paragraphs(path: Path) -> list[str]:
    """Blank lines divide paragraphs; other line breaks are spaces."""
    text = "\n".join(read_text(path.expanduser()).splitlines())
    paragraphs = [as_displayed(part) for part in re.split(r"\n\s*\n", text) if part.strip()]
    if not paragraphs:
        raise UserError(f"{path} is empty. Give mode.filler a few paragraphs of text.")
    return paragraphs


class FillerPenalty:
    """weight * (loss on the filler - that loss before training) ** power"""

    def __init__(
        self, model: LanguageModel, paragraphs: Sequence[str], weight: float, power: int
    ) -> None:
        self._network = model.network
        self._weight, self._power = weight, power
        self._paragraphs = [
            (torch.tensor([encoded.tokens], device=model.device), encoded.first_scored)
            for encoded in model.encoder.encode([Request(text) for text in paragraphs])
        ]
        self._tokens = sum(tokens.shape[1] - first for tokens, first in self._paragraphs)
        with torch.no_grad():
            self._loss_before = self._loss()

    @torch.no_grad()
    def value(self) -> Tensor:
        return self._weight * (self._loss() - self._loss_before) ** self._power

    def set_gradients(self, weights: Sequence[Tensor]) -> None:
        """Leave the penalty's gradient in `weights`, which must have none yet."""
        change = self._loss() - self._loss_before
        outer_derivative = self._weight * self._power * change ** (self._power - 1)
        for weight in weights:
            if weight.grad is not None:
                weight.grad *= outer_derivative.to(weight.device)

    def _loss(self) -> Tensor:
        """The mean over all tokens. Gradients gather a paragraph at a time, to bound memory."""
        parts = []
        for tokens, first_scored in self._paragraphs:
            part = -next_token_logps(self._network, tokens, first_scored).sum() / self._tokens
            if part.requires_grad:
                part.backward()
            parts.append(part.detach())
        return torch.stack(parts).sum()
