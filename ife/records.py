"""The plain values that pass between the rooms."""

from collections.abc import Mapping
from dataclasses import dataclass, field

SCORING_TOLERANCE = 1e-3
"""Two ways of computing a sentence's float32 log-prob agree at least this closely."""

MAX_TRIALS = 5_000_000
"""The largest corpus accepted: a job's tables are held in memory."""

TRIALS_PER_ITEM = 4


class UserError(Exception):
    """A problem the user can fix. Its message is one line with the cause and the remedy."""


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


@dataclass(frozen=True, slots=True)
class Unit:
    """The unit of work: one prime sentence with all the target sentences that it meets."""

    prime: str
    targets: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class UnitScores:
    unit: Unit
    target_logps: tuple[float, ...]
    """Each target's log-prob once the prime has reached the model."""
    prime_logp: float
    """The prime's own log-prob, unprimed."""
    covariates: Mapping[str, float] = field(default_factory=dict)
    """What else the mode measured about this prime, by column name."""
