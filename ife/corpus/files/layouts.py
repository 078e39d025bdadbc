"""Tells from a header how a file of stimuli is laid out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from ife.corpus.files.table_file import column_name
from ife.records import UserError

ROLES = ("prime", "target")
DATIVE = ("PD", "DO")
_PASSIVE = ("passive", "active")
_KNOWN = (DATIVE, ("PO", "DO"), ("PP", "DO"), _PASSIVE, ("that", "zero"))
"""The structure whose share is measured comes first."""

MARKERS = dict.fromkeys(("pd", "po", "pp"), ("to", "for")) | {"passive": ("by",), "that": ("that",)}
"""The English words that a structure has and its alternative lacks."""


@dataclass(frozen=True)
class Side:
    """The columns of a prime, a target or a listed pair."""

    verb: str | None
    sentences: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.verb, *self.sentences) if self.verb else self.sentences


@dataclass(frozen=True)
class Layout:
    row_is: Literal["an item", "a trial", "a pair"]
    structures: tuple[str, ...]
    sides: tuple[Side, ...]
    lacks_full_stops: bool = False

    @property
    def columns(self) -> list[str]:
        return [column for side in self.sides for column in side.columns]


DAIS = Layout("a pair", DATIVE, (Side(None, ("pdsentence", "dosentence")),), lacks_full_stops=True)
_PUBLISHED = (
    Layout("an item", DATIVE, (Side(None, ("ppo", "pdo")), Side(None, ("tpo", "tdo")))),
    Layout("an item", _PASSIVE, (Side(None, ("pp", "pa")), Side(None, ("tp", "ta")))),
    DAIS,
)
AUTHORS = Layout(
    "a trial", (), tuple(Side(f"{r}_verb", (f"{r}_sentence", f"{r}_structure")) for r in ROLES)
)


def closest_layout(
    header: Sequence[str], given: Sequence[str] | None, with_lists: bool = True
) -> Layout:
    """`given` are the structures, if the user has named them."""
    present = set(header) - {""}
    if present.issuperset(AUTHORS.columns):
        return AUTHORS
    primes, targets = (
        {c.removeprefix(f"{r}_") for c in present if c.startswith(f"{r}_")} for r in ROLES
    )
    # A structure has a column on both sides, unless one of its columns is the mistake.
    names = (primes & targets if len(primes & targets) > 2 else primes | targets) - {"verb"}
    in_item = name_structures(names, given, "verb" in primes & targets)
    listed = name_structures(
        present - {"verb"}, given, with_lists and "verb" in present and not primes
    )
    layouts = [
        Layout("an item", in_item, tuple(_side(f"{role}_", in_item) for role in ROLES)),
        AUTHORS,
        *_PUBLISHED,
        *([Layout("a pair", listed, (_side("", listed),))] if with_lists else []),
    ]
    complete = [layout for layout in layouts if present.issuperset(layout.columns)]
    return (complete or [max(layouts, key=lambda layout: len(present & set(layout.columns)))])[0]


def name_structures(
    names: Collection[str], given: Sequence[str] | None, insist: bool
) -> tuple[str, ...]:
    """Two of `names`, whatever their order in the file. Among more, `insist` on a choice."""
    if given:
        return tuple(given)
    for known in _KNOWN:
        if all(name.lower() in names for name in known):
            return known
    if len(names) == 2:
        return tuple(sorted(names))
    if insist and len(names) > 2 and not _known_names() & set(names):
        raise UserError(
            f"Which two of {', '.join(sorted(names))} are the structures? Name them, the measured "
            "one first, as in 'corpus.structures=[passive,active]'."
        )
    return next((known for known in _KNOWN if {n.lower() for n in known} & set(names)), DATIVE)


def is_known(structures: Sequence[str]) -> bool:
    return tuple(structures) in _KNOWN


def _known_names() -> set[str]:
    return {name.lower() for known in _KNOWN for name in known}


def _side(prefix: str, structures: Sequence[str]) -> Side:
    return Side(f"{prefix}verb", tuple(prefix + column_name(name) for name in structures))
