"""Which device to use, and how much work fits on it at once."""

import ctypes
import gc
import platform
from typing import Any

import psutil
import torch
from accelerate import PartialState
from transformers import PreTrainedModel

from ife.records import UserError

# Past these sizes, matrix products get no faster.
_CPU_TREE_NODES, _GPU_TREE_NODES = 512, 16_384
_CPU_TRAINING_TOKENS, _GPU_TRAINING_TOKENS = 256, 4096
_CPU_WORKING_BYTES = 2 << 30
_FLOAT_BYTES = 4


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device(PartialState().device)
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise UserError(
            f"model.device={name} is not available here. Use auto, or one of cpu, cuda and mps."
        ) from error


def describe(device: torch.device) -> dict[str, Any]:
    capabilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    return {
        "device": str(device),
        "gpu": torch.cuda.get_device_name(device) if device.type == "cuda" else None,
        "cpu": capabilities.get("cpu_name", platform.machine()),
        "threads": torch.get_num_threads(),
        "platform": platform.platform(),
    }


def total_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return int(torch.cuda.mem_get_info(device)[1])
    return int(psutil.virtual_memory().total)


def is_out_of_memory(error: Exception) -> bool:
    """Only CUDA has an exception type for it."""
    return isinstance(error, RuntimeError) and "out of memory" in str(error)


def reuse_freed_memory() -> None:
    """Have glibc keep freed blocks. It otherwise maps, and zeroes, each large tensor afresh."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 2**31 - 1)


def release_freed_memory() -> None:
    """Hand back what a discarded model held, which Arrow's own allocator cannot reuse."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def nodes_per_tree(network: PreTrainedModel) -> int:
    config = network.config.get_text_config()
    # Logits with the copies that a soft cap makes, and one layer's activations.
    node_bytes = _FLOAT_BYTES * (3 * config.vocab_size + 40 * config.hidden_size)
    cap = _CPU_TREE_NODES if network.device.type == "cpu" else _GPU_TREE_NODES
    return max(1, min(cap, _working_bytes(network.device) // node_bytes))


def rows_per_training_pass(network: PreTrainedModel, length: int, weights_per_row: int) -> int:
    """How many rows of `length` tokens, each training weights of its own, fit in one pass."""
    config = network.config.get_text_config()
    activations = 3 * config.vocab_size + 40 * config.hidden_size * config.num_hidden_layers
    # Each weight comes with a gradient and two moments.
    row_bytes = _FLOAT_BYTES * (length * activations + 4 * weights_per_row)
    cap = _CPU_TRAINING_TOKENS if network.device.type == "cpu" else _GPU_TRAINING_TOKENS
    return max(1, int(min(cap // length, _working_bytes(network.device) // row_bytes)))


def _working_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return int(0.7 * (torch.cuda.mem_get_info(device)[0] + cached))
    if device.type == "mps":  # shared with everything else on the machine
        return (torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()) // 4
    return _CPU_WORKING_BYTES
