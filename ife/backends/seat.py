"""This process's place among those of ife that share the machine's memory and cards."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout


class Seat(NamedTuple):
    number: int
    among: int


_claimed: list[Seat] = []


def current_seat() -> Seat:
    if _claimed:
        return _claimed[0]
    return Seat(int(os.environ.get("LOCAL_RANK", 0)), int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


@contextmanager
def claiming_seat(folder: Path, count: int) -> Iterator[None]:
    """For jobs that run `count` at a time. Their workers come and go, and so cannot be numbered."""
    with ExitStack() as stack:
        stack.callback(_claimed.clear)
        for number in range(count):
            with suppress(Timeout):
                stack.enter_context(FileLock(folder / f".seat-{number}", blocking=False))
                _claimed.append(Seat(number, count))
                break
        yield
