"""Keeps Python's garbage collector from walking the libraries and the corpus again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_depth = 0


@contextmanager
def not_collecting() -> Iterator[None]:
    """For a block that makes many lasting objects, and little garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def looking_only_at_new_objects() -> Iterator[None]:
    """Those made since the outermost such block began."""
    global _depth
    if not _depth:
        gc.freeze()
    _depth += 1
    try:
        yield
    finally:
        _depth -= 1
        if not _depth:
            gc.unfreeze()
