"""Weights in fewer bits: 8 and 4 through bitsandbytes, and an accurate output head in 16."""

from typing import Any

import torch
from accelerate.hooks import remove_hook_from_module
from accelerate.utils import align_module_device
from torch import Tensor, nn
from transformers import BitsAndBytesConfig, PreTrainedModel

from ife.backends.hf.kernels import linear_layers

USABLE_SHARE_IN_A_SPLIT = 0.9  # transformers keeps the rest free while it quantizes

_BYTES_PER_WEIGHT = {"8bit": 1.0, "4bit": 0.5625}  # 4 bits, and a float32 scale for every 64


def quantization_config(bits: str, dtype: str) -> BitsAndBytesConfig:
    return BitsAndBytesConfig(
        load_in_8bit=bits == "8bit",
        load_in_4bit=bits == "4bit",
        bnb_4bit_quant_type="nf4",
        bnb_4bit_compute_dtype=dtype,
    )


def bytes_saved(outline: PreTrainedModel, bits: str, width: int) -> float:
    """All linear layers are quantized but the output head."""
    head = outline.get_output_embeddings()
    layers = (layer for layer in linear_layers(outline).values() if layer is not head)
    return (width - _BYTES_PER_WEIGHT[bits]) * sum(layer.weight.numel() for layer in layers)


def working_dtype(network: PreTrainedModel) -> torch.dtype:
    """That of its states. transformers reports the first weight's, which some keep in float32."""
    return next(network.get_input_embeddings().parameters()).dtype


def loss_scale(network: PreTrainedModel) -> int:
    """In float16, small gradients vanish unless the loss is multiplied by this."""
    return 64 if working_dtype(network) == torch.float16 else 1


def quantized_layers(network: nn.Module) -> dict[str, Any]:
    return {
        name: layer
        for name, layer in network.named_modules()
        if isinstance(layer, nn.Linear) and type(layer).__module__.startswith("bitsandbytes")
    }


def keep_trainable(network: nn.Module) -> None:
    """On some CPUs, 4-bit weights are otherwise repacked into a form meant for inference alone."""
    for layer in quantized_layers(network).values():
        layer.support_avx512bf16_for_cpu = False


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
