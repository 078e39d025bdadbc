"""Keeps the output head accurate in 16-bit types."""

from torch import Tensor, nn


def centre_output_head(head: nn.Linear, exact_weight: Tensor) -> None:
    """Compute the part that all logits share in float32, and only the rest in 16 bits.

    GPT-2's logits lie near -100, where bfloat16 moves in steps of 0.5. The shared part is added
    back, since a model may cap its logits after the head. `exact_weight` is the head's weight
    before any rounding, which would shift the same tokens the same way in every sentence.
    """
    exact_weight = exact_weight.detach().float()
    mean_row = exact_weight.mean(dim=0)
    head.weight = nn.Parameter((exact_weight - mean_row).to(head.weight))
    mean_row = mean_row.to(head.weight.device)

    def add_shared_part(_: nn.Module, inputs: tuple[Tensor], logits: Tensor) -> Tensor:
        return logits.float().add_((inputs[0].float() * mean_row).sum(-1, keepdim=True))

    head.register_forward_hook(add_shared_part)
