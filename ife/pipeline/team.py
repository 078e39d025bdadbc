"""The first process leads every job, and the others score the shares that it sends them.

A job ends only when every process has reported its share as ended, so no result can reach the next.
"""

import threading
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from ife.backends.memory import release_freed_memory
from ife.pipeline.post import Closed, Post
from ife.pipeline.share import Share
from ife.records import UserError

_LEADER = 0
_LOST = (
    "One of the job's processes has died or was stopped. The same command goes on from what is "
    "stored."
)


class _Cancelled(Exception):
    """Sent to end a share, and raised within it."""


@dataclass(frozen=True)
class _Ended:
    rank: int
    error: BaseException | None = None


def lead(post: Post, shares: Sequence[Share], on_news: Callable[[Any], None]) -> None:
    """Has each process score its share, and raises the first failure among them.

    `on_news` is called from another thread with all that the shares report, and with None in any
    second without news.
    """
    if post.is_closed:
        raise UserError(_LOST)
    cancelled = threading.Event()

    def cancel() -> None:
        if not cancelled.is_set():
            cancelled.set()
            for rank in range(1, len(shares)):
                post.send(rank, _Cancelled())

    for rank, share in enumerate(shares[1:], 1):
        post.send(rank, share)
    with ThreadPoolExecutor(1) as pool:
        listening = pool.submit(_listen, post, len(shares), on_news, cancel)
        try:
            _work(post, shares[_LEADER], cancelled.is_set)
            listening.result()
        except BaseException:
            cancel()
            raise


def follow(post: Post) -> bool:
    """Scores shares until the launch ends. Returns whether it ended in order."""

    def is_cancelled() -> bool:
        return post.is_closed or isinstance(post.receive(0), _Cancelled)

    while not isinstance(letter := post.receive(1), Closed):
        if isinstance(letter, Share):
            _work(post, letter, is_cancelled)
            release_freed_memory()
        elif letter is None and post.is_closed:
            return False
    return letter.is_orderly


def _work(post: Post, share: Share, is_cancelled: Callable[[], bool]) -> None:
    def report(news: Any) -> None:
        # The copy lies in the listener's heap. In this thread's, each small table that is kept
        # would stop the memory of a large freed tensor from being used again.
        post.send(_LEADER, news, as_copy=True)
        if is_cancelled():
            raise _Cancelled

    failure: BaseException | None = UserError(_LOST)  # stands only if this process is interrupted
    try:
        share.score(report)
        failure = None
    except _Cancelled:
        failure = None
    except Exception as error:
        can_travel = post.rank == _LEADER or isinstance(error, UserError)
        story = f"Process {post.rank} failed:\n{traceback.format_exc()}"
        failure = error if can_travel else RuntimeError(story)
    finally:
        post.send(_LEADER, _Ended(post.rank, failure))


def _listen(
    post: Post, count: int, on_news: Callable[[Any], None], cancel: Callable[[], None]
) -> None:
    working = set(range(count))
    failures: list[BaseException] = []
    while working:
        letter = post.receive(1)
        if isinstance(letter, Closed):
            working &= {_LEADER}
            failures.append(UserError(_LOST))
        elif isinstance(letter, _Ended):
            working.discard(letter.rank)
            failures += filter(None, [letter.error])
        else:
            try:
                on_news(letter)
            except Exception as error:
                failures.append(error)
        if failures:
            cancel()
    if failures:
        raise failures[0]
