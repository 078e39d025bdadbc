"""Where a model's weights go: one device, or several GPUs, the host's memory and a disk."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import convert_file_size_to_int
from torch.utils.checkpoint import checkpoint
from transformers import PreTrainedModel

from ife.backends import memory
from ife.backends.hf import devices
from ife.backends.hf.kernels import linear_layers
from ife.backends.memory import current_worker
from ife.records import UserError

log = logging.getLogger(__name__)

type Place = int | str
"""A GPU's number, "mps" or "cpu"."""

_SHARE_FOR_WEIGHTS = 0.85  # of a device that a split fills; the rest is for activations


@dataclass(frozen=True)
class Placement:
    device: torch.device
    is_split: bool
    caps: Mapping[Place, int | str]
    offload_dir: Path | None

    def without_spilling(self) -> Placement:
        """For weights that must stay on the GPUs. With one GPU there is then nothing to split."""
        return replace(self, is_split=len(self._places()) > 2)

    def options(self) -> dict[str, Any]:
        """For `from_pretrained`."""
        if not self.is_split:
            return {"device_map": {"": self.device}}
        return {"device_map": "auto", "max_memory": self._room()}

    def require_room(self, name: str, needed: int, spills: bool, savings: list[str]) -> None:
        """Refuse now, since the system would kill the whole sweep for a model that cannot fit.

        A model that `spills` can run from the host's memory or a disk. `savings` are the settings
        that would make it smaller.
        """
        room = self._room()
        if not spills and len(room) > 1:
            del room["cpu"]
        if needed <= sum(room.values()) or (spills and self.offload_dir):
            return
        remedies = list(savings)
        if current_worker().among > 1:
            remedies.append("fewer processes, since each holds a copy")
        if (
            not self.is_split
            and self.device.type == "cuda"
            and (spills or torch.cuda.device_count() > 1)
        ):
            remedies.append("model.device_map=auto")
        elif spills:
            remedies.append("model.device_map=auto with model.offload_dir=FOLDER")
        places = " and ".join(f"GPU {p}" if isinstance(p, int) else p for p in room)
        raise UserError(
            f"{name} needs {_gigabytes(needed)} for its weights, and there is room for "
            f"{_gigabytes(sum(room.values()))} on {places}. "
            f"Use {', or '.join([*remedies, 'more memory'])}."
        )

    def _room(self) -> dict[Place, int]:
        share = _SHARE_FOR_WEIGHTS if self.is_split else 1
        room = {}
        for place in self._places():
            device = torch.device(f"cuda:{place}" if isinstance(place, int) else place)
            free = memory.host_bytes() if place == "cpu" else devices.free_gpu_bytes(device)
            cap = convert_file_size_to_int(self.caps.get(place, free))
            room[place] = min(int(share * free), cap)
        return room

    def _places(self) -> list[Place]:
        if self.device.type == "cuda" and self.is_split:
            worker, gpus = current_worker(), torch.cuda.device_count()
            return [*range(worker.number % gpus, gpus, worker.among), "cpu"]
        if self.device.type == "cuda":
            return [self.device.index or 0]
        return ["mps", "cpu"] if self.device.type == "mps" and self.is_split else ["cpu"]


def checked_caps(caps: Mapping[Place, int | str]) -> dict[Place, int | str]:
    """A GPU's number may come as text."""
    for place, size in caps.items():
        if not re.fullmatch(r"\d+|cpu|mps", str(place)):
            raise ValueError(f"{place} is not a GPU's number, cpu or mps")
        convert_file_size_to_int(size)
    return {int(place) if str(place).isdigit() else place: size for place, size in caps.items()}


def fetch_again_for_gradients(network: PreTrainedModel) -> None:
    """Autograd would keep every offloaded weight that a forward pass has fetched."""
    log.warning("Part of the model is offloaded and is fetched for every pass, which is slow.")
    if current_worker().among > 1:
        log.warning("Each process holds a copy. One process, split over all the GPUs, is faster.")
    for layer in _offloaded_layers(network):
        layer.forward = partial(checkpoint, layer.forward, use_reentrant=False)


@contextmanager
def offloaded_weights_in_outline(network: PreTrainedModel) -> Iterator[None]:
    """Within this block they seem to lie on the device that runs them, and take no room."""
    offloaded = {layer: layer.weight for layer in _offloaded_layers(network)}
    for layer, weight in offloaded.items():
        zero = torch.zeros((), dtype=weight.dtype, device=devices.input_device(network))
        layer.weight = torch.nn.Parameter(zero.expand(weight.shape), requires_grad=False)
    try:
        yield
    finally:
        for layer, weight in offloaded.items():
            layer.weight = weight


def _offloaded_layers(network: PreTrainedModel) -> list[Any]:
    return [layer for layer in linear_layers(network).values() if layer.weight.is_meta]


def _gigabytes(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e8 else f"{count / 1e6:.2g} MB"
