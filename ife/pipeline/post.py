"""Letters between the processes of one launch.

A thread in each process joins a small exchange several times a second, whatever the process is
doing. So no process waits for another's batch, and one that dies is missed at once.
"""

import os
import pickle
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from queue import Empty, SimpleQueue
from typing import Any

_SECONDS_BETWEEN_EXCHANGES = 0.2
_SILENCE_THAT_MEANS_DEATH = timedelta(minutes=10)  # also how long processes may take to start


@dataclass(frozen=True)
class Closed:
    """The last letter: a process has left, on purpose or by dying."""

    is_orderly: bool


class Post:
    """Within one process only, unless it comes from `joining_processes`."""

    def __init__(self, rank: int = 0, size: int = 1) -> None:
        self.rank, self.size = rank, size
        self.is_closed = False
        self._inbox: SimpleQueue[Any] = SimpleQueue()
        self._outbox: SimpleQueue[tuple[int, bytes] | None] = SimpleQueue()

    def send(self, rank: int, letter: Any, as_copy: bool = False) -> None:
        """A letter to another process is always a copy."""
        if rank == self.rank:
            self._inbox.put(pickle.dumps(letter) if as_copy else letter)
        else:
            self._outbox.put((rank, pickle.dumps(letter)))

    def receive(self, seconds: float | None = None) -> Any:
        """The next letter, or None if none comes in time."""
        with suppress(Empty):
            letter = self._inbox.get(timeout=seconds)
            return pickle.loads(letter) if isinstance(letter, bytes) else letter
        return None

    def close(self) -> None:
        """For every process, once the letters already sent have arrived."""
        self._outbox.put(None)

    def carry_until_closed(self) -> None:
        from accelerate.utils import gather_object

        is_orderly = False
        with suppress(RuntimeError):  # how gloo reports a lost process
            while not is_orderly:
                time.sleep(_SECONDS_BETWEEN_EXCHANGES)
                letters = gather_object([self._outbox.get() for _ in range(self._outbox.qsize())])
                is_orderly = None in letters
                for rank, content in filter(None, letters):
                    if rank == self.rank:
                        self._inbox.put(content)
        self.is_closed = True
        self._inbox.put(Closed(is_orderly))


_joined: list[Post] = []


def launched_processes() -> int:
    return int(os.environ.get("WORLD_SIZE", "1")) if "RANK" in os.environ else 1


def current_post() -> Post:
    return _joined[0] if _joined else Post()


@contextmanager
def joining_processes() -> Iterator[Post]:
    """Meets the others that `accelerate launch` or `torchrun` has started, if there are any."""
    if launched_processes() == 1:
        yield Post()
        return
    import torch
    from accelerate import PartialState
    from accelerate.utils import parse_flag_from_env

    on_cpu = parse_flag_from_env("ACCELERATE_USE_CPU") or not torch.cuda.is_available()
    # No tensor travels between GPUs, so gloo serves GPUs too.
    state = PartialState(cpu=on_cpu, backend="gloo", timeout=_SILENCE_THAT_MEANS_DEATH)
    post = Post(state.process_index, state.num_processes)
    carrier = threading.Thread(target=post.carry_until_closed, daemon=True)
    carrier.start()
    _joined.append(post)
    try:
        yield post
    finally:
        _joined.clear()
        post.close()
        carrier.join()
        state.destroy_process_group()
