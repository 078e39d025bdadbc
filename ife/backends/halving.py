"""Halves a batch that runs out of memory, and keeps later ones to that size."""

import logging
import sys
from collections.abc import Callable
from typing import TypeVar

from accelerate.utils.memory import clear_device_cache

from ife.backends.memory import is_out_of_memory

log = logging.getLogger(__name__)

Result = TypeVar("Result")


class Halving:
    def __init__(self, things: str) -> None:
        self._things = things
        self._limit = sys.maxsize

    def allow(self, size: int) -> int:
        return min(size, self._limit)

    def attempt(self, work: Callable[[int], Result], size: int) -> Result:
        """`work` gets the size to try, and must be able to start afresh."""
        while True:
            size = self.allow(size)
            try:
                return work(size)
            except RuntimeError as error:
                if size == 1 or not is_out_of_memory(error):
                    raise
            # Outside the handler, whose traceback holds the failed attempt's tensors.
            clear_device_cache(garbage_collection=True)
            self._limit = size // 2
            log.warning("Out of memory. Going on with %d %s a pass.", self._limit, self._things)
