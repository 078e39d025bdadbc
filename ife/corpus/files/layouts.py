"""Tells from a header how a file of stimuli is laid out."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ife.corpus.files.table_file import column_name
from ife.records import ITEM_COLUMN, UserError

ROLES = ("prime", "target")
DATIVE = ("PD", "DO")
_PASSIVE = ("passive", "active")
_KNOWN = (DATIVE, ("PO", "DO"), ("PP", "DO"), _PASSIVE, ("that", "zero"))
"""The structure whose share is measured comes first."""
_LABELS = ("structure", "condition", "type")

MARKERS = dict.fromkeys(("pd", "po", "pp"), ("to", "for")) | {"passive": ("by",), "that": ("that",)}
"""The English words that a structure has and its alternative lacks."""


class Side(NamedTuple):
    """The columns of a prime, a target or a listed pair."""

    verb: str | None
    sentences: tuple[str, ...]
    """One for each condition, or one for all if a `label` column names each row's condition."""
    label: str | None = None

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.verb, *self.sentences, self.label) if name]


class Layout(NamedTuple):
    structures: tuple[str, ...]
    """Empty if the targets' label column has them."""
    sides: tuple[Side, ...]
    """A list of pairs has one."""
    finds_verbs: bool = False
    lacks_full_stops: bool = False

    @property
    def columns(self) -> list[str]:
        return [column for side in self.sides for column in side.columns]


DAIS = Layout(DATIVE, (Side(None, ("pdsentence", "dosentence")),), True, lacks_full_stops=True)
_PUBLISHED = (
    Layout(DATIVE, (Side(None, ("ppo", "pdo")), Side(None, ("tpo", "tdo"))), finds_verbs=True),
    Layout(_PASSIVE, (Side(None, ("pp", "pa")), Side(None, ("tp", "ta"))), finds_verbs=True),
    DAIS,
)
AUTHORS = Layout((), tuple(Side(f"{r}_verb", (f"{r}_sentence",), f"{r}_structure") for r in ROLES))


def closest_layout(
    header: Sequence[str], given: Sequence[str] | None, with_lists: bool = True
) -> Layout:
    """`given` are the structures, if the user has named them."""
    present = set(header) - {""}

    def first(*names: str) -> str:
        spellings = (each for name in names for each in (name, name.replace("_", "")))
        return next((each for each in spellings if each in present), names[0])

    def verb(role: str) -> str | None:
        return name if (name := first(f"{role}_verb")) in present or not present else None

    def wide(role: str, structures: Sequence[str]) -> Side:
        return Side(verb(role), tuple(f"{role}_{column_name(name)}" for name in structures))

    def long(role: str, *labels: str) -> Side:
        label = first(*(f"{role}_{name}" for name in _LABELS), *labels)
        return Side(verb(role), (first(f"{role}_sentence", role),), label)

    by_row = long("prime", "condition", "cond")
    if present.issuperset((trials := Layout((), (by_row, long("target")))).columns):
        return trials
    primes, targets = (
        {c.removeprefix(f"{r}_") for c in present if c.startswith(f"{r}_")}
        - {"verb", "sentence", "language", *_LABELS}
        for r in ROLES
    )
    # A structure has a column on both sides, unless one of its columns is the mistake.
    is_by_row, shared = present.issuperset(by_row.columns), primes & targets
    names = shared if len(shared) > 1 else primes | targets
    in_item = name_structures(names, given, len(shared) > 1 and not is_by_row)
    in_row = name_structures(targets, given, is_by_row and len(shared) < 2)
    is_list = with_lists and "verb" in present and not primes
    listed = name_structures(present - {"verb"}, given, is_list and not is_by_row)
    pairs = Layout(listed, (Side("verb", tuple(map(column_name, listed))),))
    layouts = [
        Layout(in_item, tuple(wide(role, in_item) for role in ROLES)),
        trials,
        Layout(in_row, (by_row, wide("target", in_row))),
        *_PUBLISHED,
        *([pairs] if with_lists else []),
    ]
    complete = [layout for layout in layouts if present.issuperset(layout.columns)]
    return (complete or [max(layouts, key=lambda layout: len(present & set(layout.columns)))])[0]


def item_column(header: Sequence[str]) -> str | None:
    return min(filter(ITEM_COLUMN.fullmatch, header), key=len, default=None)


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
    partly = [known for known in _KNOWN if any(name.lower() in names for name in known)]
    if insist and len(names) > 2 and not partly:
        raise UserError(
            f"Which two of {', '.join(sorted(names))} are the structures? Name them, the measured "
            "one first, as in 'corpus.structures=[passive,active]'."
        )
    return partly[0] if partly else DATIVE


def is_known(structures: Sequence[str]) -> bool:
    return tuple(structures) in _KNOWN
