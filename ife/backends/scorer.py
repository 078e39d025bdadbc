"""What a way of scoring token sequences provides."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ife.backends.encoding import Encoded

TokenLogps: TypeAlias = NDArray[np.float64]
Collect: TypeAlias = Callable[[], list[TokenLogps]]
Launch: TypeAlias = Callable[[], Collect]


class Scorer(Protocol):
    @property
    def name(self) -> str: ...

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
