"""Which device to use, and how much work fits on it at once."""

import os
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import parse_flag_from_env
from transformers import PreTrainedModel

from ife.backends.memory import current_worker
from ife.records import UserError

# Past these sizes, matrix products get no faster.
_CPU_TREE_NODES, _GPU_TREE_NODES = 512, 16_384
_CPU_TRAINING_TOKENS, _GPU_TRAINING_TOKENS = 448, 4096
# A few seconds of arithmetic on a slow device. An interruption loses the batch under way.
_CPU_BATCH_FLOPS, _GPU_BATCH_FLOPS = 1e12, 1e14
_CPU_WORKING_BYTES = 2 << 30
_FLOAT_BYTES = 4


def choose_device(name: str) -> torch.device:
    if name == "auto":
        device = torch.device(PartialState().device)
        if device.type == "cuda" and current_worker().among > 1:
            return torch.device("cuda", current_worker().number % torch.cuda.device_count())
        if device.type == "cpu" and not torch.cuda.is_available() and _has_a_gpu():
            raise UserError(
                f"This machine has a GPU that torch {torch.__version__} cannot use. Install a "
                "build for the CUDA version that nvidia-smi shows, or set model.device=cpu."
            )
        return device
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise UserError(
            f"model.device={name} is not available here. Use auto, or one of cpu, cuda and mps."
        ) from error


def _has_a_gpu() -> bool:
    """One that this job may use. Schedulers hide the others, or deny access to their files."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles")
    if is_hidden or parse_flag_from_env("ACCELERATE_USE_CPU"):
        return False
    files = Path("/dev").glob("nvidia[0-9]*")  # for a torch that was built without CUDA
    return torch.cuda.device_count() > 0 or any(os.access(file, os.W_OK) for file in files)


@contextmanager
def full_precision() -> Iterator[None]:
    """Containers and notebooks may let float32 products keep only 10 bits.

    cuDNN's attention is set aside too, since it plans anew for every shape of input.
    """
    backends: Any = torch.backends
    kinds = backends.cuda.matmul, backends.cudnn.conv, backends.mkldnn.matmul, backends.mkldnn.conv
    with ExitStack() as stack:
        for kind in kinds:
            stack.callback(setattr, kind, "fp32_precision", kind.fp32_precision)
        with suppress(RuntimeError):  # torch's older switch cannot be read once a newer one is set
            stack.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        torch.set_float32_matmul_precision("highest")
        for kind in kinds:
            kind.fp32_precision = "ieee"
        stack.callback(backends.cuda.enable_cudnn_sdp, backends.cuda.cudnn_sdp_enabled())
        backends.cuda.enable_cudnn_sdp(False)
        yield


def placements(network: PreTrainedModel) -> list[Any]:
    """Where the layers are kept, in their order: devices, "cpu" or "disk"."""
    by_layer = getattr(network, "hf_device_map", None) or {"": network.device}
    return list(dict.fromkeys(by_layer.values()))


def working_devices(network: PreTrainedModel) -> list[torch.device]:
    """Layers that are kept on a disk, or on the host beside a GPU, run on the first of these."""
    gpus = [torch.device(p) for p in placements(network) if str(p) not in ("cpu", "disk")]
    return gpus or [torch.device("cpu")]


def input_device(network: PreTrainedModel) -> torch.device:
    return working_devices(network)[0]


def describe(device: torch.device) -> dict[str, Any]:
    capabilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    return {
        "device": str(device),
        "gpu": torch.cuda.get_device_name(device) if device.type == "cuda" else None,
        "cpu": capabilities.get("cpu_name", platform.machine()),
        "threads": torch.get_num_threads(),
        "platform": platform.platform(),
    }


def free_gpu_bytes(device: torch.device) -> int:
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    free, total = torch.cuda.mem_get_info(device)
    worker, gpus = current_worker(), torch.cuda.device_count()
    # Workers take the GPUs in turn, unless they were all told to use one.
    is_own = worker.number % gpus == (device.index or 0) % worker.among
    sharing = len(range(worker.number % gpus, worker.among, gpus)) if is_own else worker.among
    held = min(free + torch.cuda.memory_reserved(device), total // sharing)
    return int(held - torch.cuda.memory_allocated(device))


def is_offloaded(network: PreTrainedModel) -> bool:
    return any(weight.is_meta for weight in network.parameters())


def tokens_per_batch(network: PreTrainedModel, parameters: int) -> int:
    """How many tokens go forward through a model between two chances to store the results."""
    if is_offloaded(network):  # a pass costs the fetching of its weights, whatever its size
        return _GPU_TREE_NODES
    flops = _CPU_BATCH_FLOPS if input_device(network).type == "cpu" else _GPU_BATCH_FLOPS
    return int(flops / (2 * parameters))


def nodes_per_tree(network: PreTrainedModel) -> int:
    config = network.config.get_text_config()
    # Logits with the copies that a soft cap makes, and one layer's activations.
    node_bytes = _FLOAT_BYTES * (3 * config.vocab_size + 40 * _width(network))
    cap = _CPU_TREE_NODES if _likes_small_passes(network) else _GPU_TREE_NODES
    return max(1, min(cap, working_bytes(network) // node_bytes))


def rows_per_training_pass(network: PreTrainedModel, length: int, weights_per_row: int) -> int:
    """How many rows of `length` tokens, each training weights of its own, fit in one pass."""
    config = network.config.get_text_config()
    layers = getattr(config, "num_hidden_layers", 1)
    activations = 3 * config.vocab_size + 40 * _width(network) * layers
    # Each weight comes with a gradient and two moments.
    row_bytes = _FLOAT_BYTES * (length * activations + 4 * weights_per_row)
    cap = _CPU_TRAINING_TOKENS if _likes_small_passes(network) else _GPU_TRAINING_TOKENS
    return max(1, int(min(cap // length, working_bytes(network) // row_bytes)))


def _likes_small_passes(network: PreTrainedModel) -> bool:
    return input_device(network).type == "cpu" and not is_offloaded(network)


def _width(network: PreTrainedModel) -> int:
    return int(getattr(network.config.get_text_config(), "hidden_size", 0))


def working_bytes(network: PreTrainedModel) -> int:
    devices = working_devices(network)
    if devices[0].type not in ("cuda", "mps"):
        return _CPU_WORKING_BYTES
    share = 0.25 if devices[0].type == "mps" else 0.7  # an Apple GPU's memory is the host's too
    return int(share * min(map(free_gpu_bytes, devices)))
