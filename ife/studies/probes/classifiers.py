"""Trains all the probes of one layer together, each with weights of its own."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

KINDS = ("linear", "three-layer")

_HIDDEN = 64
_EPOCHS, _FEWEST_STEPS, _BATCH = 12, 200, 128
_RATE, _WEIGHT_DECAY = 2e-3, 0.1


def probe_scores(
    states: Tensor, labels: Tensor, is_class: Tensor, training: int, seed: int
) -> Tensor:
    """[kinds, positions, labels]: accuracy for a label that `is_class`, else mean absolute error.

    `states` are [positions, examples, width] and `labels` [examples, labels]. The first `training`
    examples are learnt from, and the rest are the test.
    """
    known = states[:, :training]
    spread = known.std(dim=1, keepdim=True)
    # A unit that never varies would have its rounding errors magnified.
    states = (states - known.mean(dim=1, keepdim=True)) / (spread + 1e-3 * spread.mean() + 1e-9)
    centre = labels[:training].mean(dim=0).where(~is_class, 0)
    scale = labels[:training].std(dim=0).clamp(min=1e-6).where(~is_class, 1)
    wanted = (labels - centre) / scale

    generator = torch.Generator().manual_seed(seed)
    probes = _Probes(len(states), states.shape[-1], labels.shape[1], generator).to(states.device)
    # Adam moves each weight by about its rate, so a wider linear probe needs a smaller one.
    linear: dict[str, Any] = {"params": [probes.linear], "lr": min(0.1, 1 / states.shape[-1])}
    others = {"params": [weight for weight in probes.parameters() if weight is not probes.linear]}
    optimizer = torch.optim.AdamW([linear, others], _RATE, weight_decay=_WEIGHT_DECAY, fused=True)
    steps = max(_FEWEST_STEPS, _EPOCHS * training // _BATCH)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    for rows in torch.randint(training, (steps, _BATCH), generator=generator).to(states.device):
        guesses = probes(states[:, rows])
        answers = wanted[rows].expand_as(guesses)
        as_class = binary_cross_entropy_with_logits(guesses, answers, reduction="none")
        as_class.where(is_class, (guesses - answers).square()).mean(dim=2).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()

    with torch.no_grad():
        guesses, answers = probes(states[:, training:]), wanted[training:]
    right = ((guesses > 0) == (answers > 0.5)).float()
    scores: Tensor = right.where(is_class, (guesses - answers).abs() * scale).mean(dim=2)
    return scores.cpu()


class _Probes(torch.nn.Module):
    def __init__(self, positions: int, width: int, labels: int, generator: torch.Generator) -> None:
        super().__init__()

        def weights(*shape: int) -> torch.nn.Parameter:
            return torch.nn.Parameter(torch.randn(shape, generator=generator) / shape[-2] ** 0.5)

        def zeros(*shape: int) -> torch.nn.Parameter:
            return torch.nn.Parameter(torch.zeros(shape))

        self.linear = zeros(positions, width, labels)
        self.first = weights(positions, width, labels * _HIDDEN)
        self.second = weights(positions, labels, _HIDDEN, _HIDDEN)
        self.third = weights(positions, labels, _HIDDEN, 1)
        self.hidden_biases = zeros(2, positions, labels, 1, _HIDDEN)
        self.biases = zeros(len(KINDS), positions, 1, labels)

    def forward(self, states: Tensor) -> Tensor:
        """-> [kinds, positions, examples, labels]"""
        hidden = (states @ self.first).unflatten(-1, (-1, _HIDDEN)).transpose(1, 2)
        hidden = (hidden + self.hidden_biases[0]).relu()
        hidden = (hidden @ self.second + self.hidden_biases[1]).relu()
        deep = (hidden @ self.third).squeeze(-1).transpose(1, 2)
        return torch.stack([states @ self.linear, deep]) + self.biases
