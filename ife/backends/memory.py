"""The host's memory: how much this process may use, and how it is handed back."""

import ctypes
import gc
import platform
from contextlib import suppress
from pathlib import Path

import psutil

from ife.backends.seat import current_seat


def host_bytes() -> int:
    return min([psutil.virtual_memory().total, *_control_group_limits()]) // current_seat().among


def free_host_bytes() -> int:
    unused = host_bytes() - psutil.Process().memory_info().rss
    return int(min(psutil.virtual_memory().available // current_seat().among, unused))


def _control_group_limits(root: Path = Path("/")) -> list[int]:
    """Slurm and containers kill a job that passes these, whatever the machine has."""
    limits = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            name = "memory.limit_in_bytes" if controller else "memory.max"
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                with suppress(OSError, ValueError):  # absent, or "max"
                    path = root / "sys/fs/cgroup" / controller / folder / name
                    limits.append(int(path.read_text()))
    return limits


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA has an exception type for it."""
    signs = ("out of memory", "can't allocate memory", "_ALLOC_FAILED")
    return isinstance(error, RuntimeError) and any(sign in str(error) for sign in signs)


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
