"""The plain values that pass between the rooms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

SCORING_TOLERANCE = 1e-3
"""Two ways of computing a sentence's float32 log-prob agree at least this closely."""

MAX_TRIALS = 5_000_000
"""The largest corpus accepted: a job's tables are held in memory."""

TRIALS_PER_ITEM = 4

RUN_FORMAT_VERSION = 1
"""Of a run folder. Added files, columns and keys leave it as it is."""


class UserError(Exception):
    """A problem the user can fix. Its message is one line with the cause and the remedy."""


class Diverged(UserError):
    """Training made the model worse on the very sentence that it trained on."""


def gist(error: BaseException) -> str:
    """A library's error as a clause for a one-line message."""
    return str(error).strip().partition("\n")[0].rstrip(".: ") or type(error).__name__


@dataclass(frozen=True, slots=True)
class Twins:
    """One message in both structures of an alternation."""

    group: str
    sentences: tuple[str, str]
    """In the order of `Corpus.structures`."""
    words: Mapping[str, str] = field(default_factory=dict, compare=False)
    """What fills each region of the frame, where that is known."""


@dataclass(frozen=True, slots=True)
class Item:
    """A prime and a target. Their two structures each make four trials."""

    prime: Twins
    target: Twins
    origin: str = field(default="", compare=False)
    """Where a user would find it, such as "my.csv, line 7"."""


@dataclass(frozen=True, slots=True)
class Corpus:
    structures: tuple[str, str]
    """The structure whose share is measured, then its alternative."""
    items: tuple[Item, ...]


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

    logps: "NDArray[np.float64]"
    ends: Sequence[int]
    """For each token, the offset in the text at which it ends."""

    @property
    def total(self) -> float:
        return float(self.logps.sum())


class Need(Enum):
    """How far into a model a mode reaches."""

    SCORES = auto()
    LAYERS = auto()
    ALL_WEIGHTS = auto()


class Notes(Protocol):
    """Small facts that are kept between runs, and may be lost at any time."""

    def recall(self, subject: Any) -> Any: ...

    def note(self, subject: Any, fact: Any) -> None: ...

    def settle(self, subject: Any, fact: Any) -> Any:
        """Note the fact unless one stands already, and return the one that stands."""
        ...


@dataclass(frozen=True, slots=True)
class Unit:
    """The unit of work: one prime, or "" for none, with the target sentences that it meets."""

    prime: str
    targets: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class UnitScores:
    unit: Unit
    targets: Sequence[TokenScores]
    """Once the prime has reached the model."""
    prime: TokenScores | None
    """The prime's own scores, unprimed."""
    covariates: Mapping[str, float] = field(default_factory=dict)
    """What else the mode measured about this prime, by column name."""
