"""This worker's share of the machine's memory, and how freed memory is handed back."""

import ctypes
import gc
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from filelock import FileLock, Timeout


class Worker(NamedTuple):
    """This process among those of ife that share the machine's memory and GPUs."""

    number: int
    among: int


_claimed: list[Worker] = []
_last_number = 0


def current_worker() -> Worker:
    if _claimed:
        return _claimed[0]
    return Worker(int(os.environ.get("LOCAL_RANK", 0)), int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


@contextmanager
def numbering_worker(folder: Path, count: int) -> Iterator[None]:
    """For jobs that run `count` at a time. Their workers come and go, and so cannot be numbered.

    A worker that is used again asks for its last number, and so stays on its GPU.
    """
    global _last_number
    with ExitStack() as stack:
        stack.callback(_claimed.clear)
        stack.callback(release_freed_memory)
        for number in sorted(range(count), key=lambda number: number != _last_number):
            with suppress(Timeout):
                stack.enter_context(FileLock(folder / f".worker-{number}", blocking=False))
                _claimed.append(Worker(number, count))
                _last_number = number
                break
        yield


def host_bytes() -> int:
    return min([psutil.virtual_memory().total, *_control_group_limits()]) // current_worker().among


def free_host_bytes() -> int:
    unused = host_bytes() - psutil.Process().memory_info().rss
    return int(min(psutil.virtual_memory().available // current_worker().among, unused))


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
    """Hand back what a discarded model held, which Arrow and other jobs cannot reuse."""
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
