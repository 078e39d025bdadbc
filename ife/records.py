"""The plain values that pass between the rooms."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from functools import cached_property
from typing import Any, NamedTuple, Protocol

lazy import numpy as np
lazy from numpy.typing import NDArray

type TokenLogps = NDArray[np.float64]

SCORING_TOLERANCE = 1e-3
"""Two ways of computing a sentence's float32 log-prob agree at least this closely."""

MAX_TRIALS = 5_000_000
"""The largest corpus accepted: a job's tables are held in memory."""

TRIALS_PER_ITEM = 4
"""In an alternation with no neutral primes."""

NEUTRAL, DEMONSTRATION, ANSWER = "neutral", "demonstration", "answer"
VERB, FULL_STOP = "verb", "full stop"

ALONE, CONTROL = "alone", "control"
"""Control primes: a verb in neither structure, and a demonstration's answer to another problem."""

NO_VERB = "(no verb)"
"""The group of a sentence whose file names no verbs."""

ITEM_COLUMN = re.compile("(file_)?item[ _.-]?(id|no|nr|num|number)?", re.IGNORECASE)
"""The title of a user's labels for their items. Several versions of an item may share one."""


class UserError(Exception):
    """A problem the user can fix. Its message is one line with the cause and the remedy."""


class Diverged(UserError):
    """Training made the model worse on the very sentence that it trained on."""


class Checked(Exception):
    """Ends a job that had `check=true`. It holds what the check found, in full and in short."""

    def __init__(self, summary: str, headline: str) -> None:
        super().__init__(summary)
        self.headline = headline


def gist(error: BaseException) -> str:
    """A library's error as a clause for a one-line message."""
    return str(error).strip().partition("\n")[0].rstrip(".: ") or type(error).__name__


class Region(NamedTuple):
    """A stretch of a sentence, from the end of the last one."""

    name: str
    end: int
    is_noun_phrase: bool = False


@dataclass(frozen=True, slots=True)
class Twins:
    """One message in each structure of its corpus: two in an alternation, one in a task."""

    group: str
    sentences: tuple[str, ...]
    """In the order of `Corpus.structures`, or for a prime, of `Corpus.prime_structures`."""
    words: Mapping[str, str] = field(default_factory=dict, compare=False)
    """What fills each region of the frame, where that is known."""
    regions: tuple[tuple[Region, ...], ...] = field(default=(), compare=False)
    """For each sentence, where they are known."""

    def regions_of(self, side: int) -> tuple[Region, ...]:
        if side < len(self.regions):
            return self.regions[side]
        return (Region("sentence", len(self.sentences[side])),)


@dataclass(frozen=True, slots=True)
class Item:
    """A prime and a target. Each pairing of their structures is a trial."""

    prime: Twins
    target: Twins
    origin: str = field(default="", compare=False)
    """Where a user would find it, such as "my.csv, line 7"."""
    sequences: tuple[str, ...] = ()
    """For each prime structure, the prime among other sentences, one to a line."""

    @property
    def exposures(self) -> tuple[str, ...]:
        """All that reaches the model before the target."""
        return self.sequences or self.prime.sentences

    def without_neutral_exposure(self) -> Item:
        return replace(self, sequences=self.exposures[:2])


@dataclass(frozen=True)
class Corpus:
    structures: tuple[str, ...]
    """The structure whose share is measured, then its alternative. A task has only `ANSWER`."""
    items: tuple[Item, ...]
    control_primes: tuple[str, ...] = ()
    """Further kinds of prime, such as `NEUTRAL`. An item may lack the last of them."""
    extras: Mapping[str, Sequence[Any]] = field(default_factory=dict, compare=False)
    """A user's own columns, with a value for each trial."""
    is_order_guessed: bool = field(default=False, compare=False)
    """Whether the measured structure is only the first in the alphabet."""
    is_built_in: bool = field(default=False, compare=False)
    """If not, its sentences are the user's own and stay on the machine."""

    @property
    def is_task(self) -> bool:
        return self.structures == (ANSWER,)

    @property
    def prime_structures(self) -> tuple[str, ...]:
        return ((DEMONSTRATION,) if self.is_task else self.structures) + self.control_primes

    @cached_property
    def exposures(self) -> list[str]:
        return sorted({exposure for item in self.items for exposure in item.exposures})

    @cached_property
    def prime_regions(self) -> dict[str, tuple[Region, ...]]:
        return _regions_by_sentence(item.prime for item in self.items)

    @cached_property
    def target_regions(self) -> dict[str, tuple[Region, ...]]:
        return _regions_by_sentence(item.target for item in self.items)


def _regions_by_sentence(all_twins: Iterable[Twins]) -> dict[str, tuple[Region, ...]]:
    return {
        sentence: twins.regions_of(side)
        for twins in dict.fromkeys(all_twins)
        for side, sentence in enumerate(twins.sentences)
    }


def as_one_text(exposure: str) -> str:
    return exposure.replace("\n", " ")


@dataclass(frozen=True, slots=True)
class Request:
    """Asks for the log-prob of each token of `text`, read after `context`."""

    text: str
    context: str = ""

    @property
    def joined(self) -> str:
        return f"{self.context} {self.text}" if self.context else self.text


class RefusedText(UserError):
    """The model cannot read this request. Whoever knows the corpus adds the row."""

    def __init__(self, message: str, request: Request | None = None) -> None:
        super().__init__(message)
        self.request = request


class TokenScores(NamedTuple):
    """The answer to a request."""

    logps: TokenLogps
    ends: Sequence[int]
    """For each token, the offset in the text at which it ends."""

    @property
    def total(self) -> float:
        return float(self.logps.sum())


class Need(IntEnum):
    """How far into a model a mode reaches."""

    SCORES = auto()
    LAYERS = auto()
    ADAPTER = auto()
    GRADIENTS = auto()
    ALL_WEIGHTS = auto()

    @property
    def changes_weights(self) -> bool:
        return self in (Need.ADAPTER, Need.ALL_WEIGHTS)


class Notes(Protocol):
    """Small facts that are kept between runs, and may be lost at any time."""

    def recall(self, subject: Any) -> Any: ...

    def note(self, subject: Any, fact: Any) -> None: ...

    def settle(self, subject: Any, fact: Any) -> Any:
        """Note the fact unless one stands already, and return the one that stands."""
        ...


@dataclass(frozen=True, slots=True)
class Unit:
    """The unit of work: one exposure, or "" for none, with the target sentences that it meets."""

    prime: str
    targets: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class UnitScores:
    unit: Unit
    targets: Sequence[TokenScores]
    """Once the prime has reached the model."""
    prime: TokenScores | None = None
    """The prime's own scores, unprimed, if the mode came by them on its way."""
    covariates: Mapping[str, float] = field(default_factory=dict)
    """What else the mode measured about this prime, by column name."""
