"""What every way of scoring token sequences provides, and how it keeps within memory."""

import logging
import sys
from collections.abc import Callable, Sequence
from typing import ClassVar, Protocol

from accelerate.utils.memory import clear_device_cache

from ife.backends.hf.encoding import Encoded
from ife.backends.memory import is_out_of_memory
from ife.records import TokenLogps

log = logging.getLogger(__name__)

type Collect = Callable[[], list[TokenLogps]]
type Launch = Callable[[], Collect]


class Scorer(Protocol):
    name: ClassVar[str]
    characters_per_token: ClassVar[float]
    """How much of a job's text is scored in the time that one token of a batch takes."""

    def prepare(self, sequences: Sequence[Encoded]) -> Launch:
        """Do the host's share of the work.

        Calling the result hands the rest to the device, and calling *its* result waits for each
        sequence's log-probs. The stages are apart so that a GPU need not wait for the host.
        """
        ...


def score_now(scorer: Scorer, sequences: Sequence[Encoded]) -> list[TokenLogps]:
    launch = scorer.prepare(sequences)
    collect = launch()
    return collect()


class BatchLimit:
    """Halves a batch that runs out of memory, and keeps later ones to that size."""

    def __init__(self, things: str) -> None:
        self._things = things
        self._limit = sys.maxsize

    def allow(self, size: int) -> int:
        return min(size, self._limit)

    def attempt[Result](self, work: Callable[[int], Result], size: int) -> Result:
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
