"""8- and 4-bit weights, through bitsandbytes."""

from typing import Any

from torch import nn
from transformers import BitsAndBytesConfig, PreTrainedModel

from ife.backends.cpu_kernels import linear_layers

USABLE_SHARE_IN_A_SPLIT = 0.9  # transformers keeps the rest free while it quantizes

_BYTES_PER_WEIGHT = {"8bit": 1.0, "4bit": 0.5625}  # 4 bits, and a float32 scale for every 64


def settings(bits: str, dtype: str) -> BitsAndBytesConfig:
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
