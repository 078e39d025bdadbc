"""Times a peer at its best setting, in a process of its own."""

import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context

from benchmarks.concat_peers import Pairs, Settings


@dataclass(frozen=True)
class PeerRun:
    setting: str
    trials_per_second: float
    logps: list[float]


def time_peer(peer: Callable[[], Settings], tuning: Pairs, sample: Pairs) -> PeerRun:
    """Loading, converting and tuning are not on the peer's clock."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_time_here, peer, tuning, sample).result()


def _time_here(peer: Callable[[], Settings], tuning: Pairs, sample: Pairs) -> PeerRun:
    def timed(setting: str, score: Callable[[Pairs], list[float]], pairs: Pairs) -> PeerRun:
        start = time.perf_counter()
        logps = score(pairs)
        return PeerRun(setting, len(pairs) / (time.perf_counter() - start), logps)

    scorers = dict(peer())
    next(iter(scorers.values()))(tuning[:32])  # warm up
    best = max(scorers, key=lambda name: timed(name, scorers[name], tuning).trials_per_second)
    return timed(best, scorers[best], sample)
