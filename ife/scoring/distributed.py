"""Spreads scoring over the processes that `accelerate launch` or `torchrun` has started.

The first process runs the job. It scatters a shard to each of the workers, and gathers their
batches as they come, so that it can store them and stop everyone when one fails.
"""

import os
import threading
import time
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import timedelta
from functools import cache
from queue import SimpleQueue
from typing import Any

lazy import torch
lazy from accelerate import PartialState
lazy from accelerate.utils import parse_flag_from_env
lazy from torch.distributed import (
    all_gather_object,
    get_rank,
    get_world_size,
    new_group,
    scatter_object_list,
)

from ife.backends.memory import release_freed_memory
from ife.records import UserError

type Batches = Generator[Any]

_SECONDS_BETWEEN_GATHERS = 0.2
_SILENCE_THAT_MEANS_DEATH = timedelta(minutes=10)  # also how long processes may take to start
_WAIT_BETWEEN_JOBS = timedelta(days=7)  # while the first process fetches a model or analyses
_LOST = (
    "One of the job's processes has died or was stopped. The same command goes on from what is "
    "stored."
)

_one_is_lost = threading.Event()


def launched_processes() -> int:
    return int(os.environ.get("WORLD_SIZE", "1")) if "RANK" in os.environ else 1


@contextmanager
def joining_processes() -> Iterator[None]:
    """Only the first process enters the block. The workers score for it, and then exit."""
    if launched_processes() == 1:
        yield
        return
    os.environ.setdefault("LOCAL_RANK", os.environ.get("SLURM_LOCALID", "0"))
    on_cpu = parse_flag_from_env("ACCELERATE_USE_CPU") or not torch.cuda.is_available()
    # No tensor travels between GPUs, so gloo serves them too.
    state = PartialState(cpu=on_cpu, backend="gloo", timeout=_SILENCE_THAT_MEANS_DEATH)
    _group(_WAIT_BETWEEN_JOBS)
    _group(_SILENCE_THAT_MEANS_DEATH)
    try:
        if not state.is_main_process:
            raise SystemExit(_serve())
        try:
            yield
        finally:
            with suppress(UserError):
                _scatter([None] * state.num_processes)
    finally:
        state.destroy_process_group()
        _group.cache_clear()  # a group's threads end with its last reference


def spread(own: Batches, shards: Sequence[Callable[[], Batches]]) -> Batches:
    """Yields the batches of this process and of a worker for each shard, or the first failure."""
    _scatter([None, *shards])
    with _Gathering() as gathering, closing(own):
        for batch in own:
            yield batch
            yield from _drained(gathering.received)
            if gathering.failure:
                break
        gathering.is_done = True
        while not gathering.has_ended.wait(1):
            yield from _drained(gathering.received)
    yield from _drained(gathering.received)
    if gathering.failure:
        raise gathering.failure


def _serve() -> int:
    """A worker's life, and its exit status."""
    with suppress(UserError):
        while shard := _scatter(None):
            with _Gathering() as gathering:
                try:
                    with closing(shard()) as batches:
                        for batch in batches:
                            gathering.to_send.put(batch)
                            if gathering.failure:
                                break
                except UserError as error:
                    gathering.failure = error
                except Exception:  # it may not survive pickling
                    gathering.failure = RuntimeError(f"A worker failed:\n{traceback.format_exc()}")
                gathering.is_done = True
                gathering.has_ended.wait()
            release_freed_memory()
        return 0
    return 1


class _Gathering(threading.Thread):
    """Gathers on a thread, so that no process waits for another's batch, until all are done."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.to_send: SimpleQueue[Any] = SimpleQueue()
        self.received: SimpleQueue[Any] = SimpleQueue()
        self.failure: Exception | None = None
        self.is_done = False
        self.has_ended = threading.Event()  # after Ctrl-C in `join`, a live thread counts as ended

    def __enter__(self) -> _Gathering:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self.has_ended.is_set():
            self.failure, self.is_done = self.failure or UserError(_LOST), True
        self.join()

    def run(self) -> None:
        try:
            self._gather()
        finally:
            self.has_ended.set()

    def _gather(self) -> None:
        reports: list[Any] = [(False, None, [])] * get_world_size()
        while not all(is_done for is_done, _, _ in reports):
            time.sleep(_SECONDS_BETWEEN_GATHERS)
            own = self.is_done, self.failure, _drained(self.to_send)
            try:
                all_gather_object(reports, own, group=_group(_SILENCE_THAT_MEANS_DEATH))
            except RuntimeError:  # how gloo reports a lost process
                _one_is_lost.set()
                reports = [(True, UserError(_LOST), [])]
            for _, failure, batches in reports:
                if failure and not self.failure:
                    self.failure = failure
                for batch in batches if get_rank() == 0 else ():
                    self.received.put(batch)


def _scatter(values: list[Any] | None) -> Any:
    if _one_is_lost.is_set():  # it may only be silent, and this group would wait for days
        raise UserError(_LOST)
    own = [None]
    try:
        scatter_object_list(own, values, src=0, group=_group(_WAIT_BETWEEN_JOBS))
    except RuntimeError as error:
        raise UserError(_LOST) from error
    return own[0]


@cache
def _group(timeout: timedelta) -> Any:
    """No message goes through the default group, because its threads cannot be ended: torch's
    modules keep it once they are imported. A thread that is still freeing a message when Python
    shuts down aborts the process."""
    return new_group(backend="gloo", timeout=timeout)


def _drained(queue: SimpleQueue[Any]) -> list[Any]:
    return [queue.get() for _ in range(queue.qsize())]
