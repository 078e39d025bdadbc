"""What the rest of ife asks of a model, whether it runs here or on a server."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from ife.records import Need, Notes, Request, TokenScores, Unit


class Model(Protocol):
    @property
    def characters_per_batch(self) -> int:
        """How much text is a few seconds' work, counting a shared context once."""
        ...

    def admit(self, requests: Iterable[Request]) -> None:
        """Look over all that is to come, and refuse now what would fail later."""
        ...

    def score_each(self, batches: Iterable[Sequence[Request]]) -> Iterator[list[TokenScores]]: ...

    def margins(self, requests: Sequence[Request]) -> list[TokenScores]:
        """Each token's log-prob minus that of the likeliest token there."""
        ...

    def fixed_weights(self) -> AbstractContextManager[None]:
        """A promise that no weight changes within this block, which allows faster kernels."""
        ...

    def require_unchanged(self) -> None:
        """Stop if it is no longer the model that was pinned, before its scores are stored."""
        ...

    def describe(self) -> dict[str, Any]:
        """The `model`, `hardware` and `scoring` sections of run.json."""
        ...


class ModelSource(Protocol):
    """A model's settings."""

    @property
    def name(self) -> str: ...

    @property
    def copies_share_work(self) -> bool:
        """Whether several processes, each loading it, get more done than one."""
        ...

    def check(self, need: Need) -> None:
        """Refuse a mode that these settings cannot serve."""
        ...

    def pin(self, need: Need, notes: Notes) -> Pinned:
        """Find out which weights the settings name now, without loading them."""
        ...

    def load(self, need: Need) -> Model: ...


class Pinned(NamedTuple):
    source: ModelSource
    """Loads exactly the model that `identity` names, in any process."""
    identity: dict[str, Any]
    """All about the model that affects a score. Its `weights` names every file that is read."""
    layers: int | None = None
    require_spelling: Callable[[Iterable[Unit]], None] = lambda units: None
    """Refuses text that the model cannot spell. A store may hold wrong scores for such text."""


def without_addresses(said: str) -> str:
    """A library's or a server's words, fit for a page that is shared."""
    return re.sub(r"\w+://[^\s'\"]+|\b[a-zA-Z\d.-]*[a-zA-Z.][a-zA-Z\d.-]*:\d{2,5}\b", "...", said)
