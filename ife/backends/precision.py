"""Keeps the output head accurate in 16-bit types."""

import torch
from accelerate.hooks import remove_hook_from_module
from accelerate.utils import align_module_device
from torch import Tensor, nn


def centre_output_head(head: nn.Linear, exact_head: nn.Linear) -> None:
    """Compute the part that all logits share in float32, and only the rest in 16 bits.

    GPT-2's logits lie near -100, where bfloat16 moves in steps of 0.5. The shared part is added
    back, since a model may cap its logits after the head. `exact_head` has the weights before any
    rounding, which would shift the same tokens the same way in every sentence.
    """
    with align_module_device(head), align_module_device(exact_head):
        device, dtype, bias = head.weight.device, head.weight.dtype, head.bias
        exact_weight = exact_head.weight.detach().to("cpu", torch.float32)
    remove_hook_from_module(head)  # an offloaded head would fetch its old weights
    mean_row = exact_weight.mean(dim=0)
    head.weight, head.bias = nn.Parameter((exact_weight - mean_row).to(device, dtype)), bias
    mean_row = mean_row.to(device)

    def add_shared_part(_: nn.Module, inputs: tuple[Tensor], logits: Tensor) -> Tensor:
        return logits.float().add_((inputs[0].float() * mean_row).sum(-1, keepdim=True))

    head.register_forward_pre_hook(lambda _, inputs: inputs[0].to(device))
    head.register_forward_hook(add_shared_part)
