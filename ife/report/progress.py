"""Progress with time left, in the terminal and in W&B."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from tqdm import tqdm

from ife.report.tracking import Tracker


@contextmanager
def showing_progress(tracker: Tracker) -> Iterator[Callable[[int, int], None]]:
    with ExitStack() as stack:
        bar = None

        def on_progress(done: int, total: int) -> None:
            nonlocal bar
            if bar is None:
                seconds = 0.5 if sys.stderr.isatty() else 30  # a log file keeps every redraw
                # Scores arrive in bursts, so only the average rate predicts the time left.
                bar = tqdm(
                    total=total,
                    initial=done,
                    unit=" trials",
                    smoothing=0,
                    mininterval=seconds,
                    miniters=1,
                )
                stack.enter_context(bar)
            bar.update(done - bar.n)
            if done == total:
                bar.close()
            tracker.progress(done, total)

        yield on_progress
