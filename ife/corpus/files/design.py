"""What every layout comes down to: items, their conditions, and the row of each of their trials."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import compress, product
from typing import Any, NamedTuple

from ife.corpus.files.alignment import align
from ife.corpus.files.layouts import Layout, Side, item_column, name_structures
from ife.corpus.files.table_file import Table, column_name
from ife.records import TRIALS_PER_ITEM, UserError
from ife.text_file import group_name, looks_like_sentence, spelt_alike

type _Kind = tuple[str, str]
"""Of a trial: its prime's condition and its target's, which is "" if its row has both targets."""
type _Rows = dict[_Kind, list[int]]

_BASELINE = re.compile("(prime_)?(baseline|neutral|control|unrelated|intransitive|alone)(_prime)?")
_REMARK = re.compile("note|comment|gloss|transl|english|question|source|context|filler")
_ROLE_IN_LABEL = re.compile("^(prime|target)_?(?=.)|(?<=..)(?<!no)(?<!no_)_?(prime|target)$")


class Design(NamedTuple):
    structures: tuple[str, ...]
    controls: tuple[str, ...]
    """The primes' further conditions, such as a baseline."""
    sides: tuple[Side, Side]
    """With a column for each condition."""
    rows: list[list[Sequence[int]]]
    """By the prime's condition and the target's structure: each item's row."""


def find_design(
    table: Table,
    layout: Layout,
    given: Sequence[str] | None,
    wanted: Sequence[str] | None,
    check: bool,
) -> Design:
    """The user may have `given` the structures and named the `wanted` further conditions."""
    prime, target = layout.sides[0], layout.sides[-1]
    wanted = wanted and list(dict.fromkeys(map(column_name, wanted)))
    if not prime.label:
        further = _condition_columns(table, layout, wanted)
        prime = prime._replace(sentences=(*prime.sentences, *further.values()))
        rows: list[Sequence[int]] = [range(len(table.row_numbers))] * 2
        return Design(
            layout.structures, tuple(further), (prime, target), [rows] * len(prime.sentences)
        )

    labels = [_labels(table, side) for side in layout.sides]
    common = [name for name, _ in Counter(labels[1]).most_common(2)]
    structures = layout.structures or name_structures(common, given, insist=False)
    names = list(map(column_name, structures))
    targets = names if target.label else ["", ""]
    _refuse_unknown(table, labels[1], targets, f"Make it {' or '.join(structures)}")
    others = sorted(set(labels[0]).difference(names))
    conditions = [*names, *(n for n in (others if wanted is None else wanted) if n not in names)]
    if others and (lacking := set(conditions).difference(labels[0])):
        raise UserError(
            f"{table.source}: no {prime.label} is {min(lacking)}. They are "
            f"{', '.join(sorted(set(labels[0]))[:10])}, and two must be named as the targets' "
            "structures. Give any other factor a column of its own."
        )
    kinds, found = list(zip(*labels, strict=True)), None
    needed = list(dict.fromkeys(product(conditions, targets)))
    if not target.label or (others and item_column(table.header)):
        found = _by_item(table, layout, kinds, needed)
    elif item_column(table.header):
        with suppress(UserError):  # that column may number something else, such as the trials
            found = _by_item(table, layout, kinds, needed)
    if found is None:
        remedy = f"Make it {' or '.join(structures)}, add a column `item` for further conditions"
        _refuse_unknown(table, labels[0], names, remedy)
        found = _by_twins(table, layout, labels, names, check)
    sides = (
        prime._replace(sentences=prime.sentences * len(conditions)),
        target._replace(sentences=(target.sentences * 2)[:2]),
    )
    by_kind: Any = [[found[condition, name] for name in targets] for condition in conditions]
    return Design(structures, tuple(conditions[2:]), sides, by_kind)


def _condition_columns(
    table: Table, layout: Layout, wanted: Sequence[str] | None
) -> dict[str, str]:
    """Unless the user names them: the columns of the prime's that are full of sentences."""
    free = {
        re.sub("^prime_|_prime$", "", name): name
        for name in table.header
        if name and name not in layout.columns
    }
    if unknown := set(wanted or ()) - free.keys() - set(map(column_name, layout.structures)):
        raise UserError(
            f"{table.source} has no column prime_{min(unknown)}. Correct corpus.conditions."
        )

    def is_condition(name: str) -> bool:
        if not (_BASELINE.fullmatch(name) or name.startswith("prime_")) or _REMARK.search(name):
            return False
        cells = set(table.cells(name))
        return "" not in cells and 2 * sum(map(looks_like_sentence, cells)) > len(cells)

    return {
        condition: name
        for condition, name in sorted(free.items())
        if (is_condition(name) if wanted is None else condition in wanted)
    }


def _labels(table: Table, side: Side) -> list[str]:
    """DO_Prime and DO_Target are one structure."""
    texts = table.texts(side.label) if side.label else [""] * len(table.row_numbers)
    names = {text: _ROLE_IN_LABEL.sub("", column_name(text)) for text in set(texts)}
    return list(map(names.__getitem__, texts))


def _refuse_unknown(table: Table, labels: list[str], known: list[str], remedy: str) -> None:
    if unknown := set(labels).difference(known):
        row = min(map(labels.index, unknown))
        raise UserError(
            f"{table.place(row)}: '{labels[row]}' is an unknown structure. {remedy}, or remove "
            "the row."
        )


def split_items(
    labels: Sequence[Hashable],
    kinds: Sequence[Hashable],
    is_main: Sequence[bool],
    *candidates: Iterable[Sequence[Hashable]],
) -> tuple[Sequence[Hashable], list[Sequence[Hashable]]]:
    """A key for each row, which parts the versions of an item, and the factors that part them.

    A factor leaves each version a trial of every kind. The first `candidates` that do are taken.
    """
    main = list(compress(kinds, is_main))

    def count(keys: Iterable[Hashable]) -> tuple[bool, bool]:
        """Whether every key has each kind of trial, and whether some key has one twice."""
        own = list(compress(keys, is_main))
        trials = len(set(zip(own, main, strict=True)))
        return trials == len(set(own)) * len(set(main)), trials < len(main)

    keys, factors = labels, list[Sequence[Hashable]]()
    for columns in candidates if count(labels)[1] else ():
        factors += [each for each in columns if count(zip(labels, each, strict=True))[0]]
        finer = list(zip(labels, *factors, strict=True))
        keys = finer if count(keys)[1] and count(finer)[0] else keys
    return keys, factors


def _by_item(table: Table, layout: Layout, kinds: list[_Kind], needed: list[_Kind]) -> _Rows:
    """Rows are linked by their item's label or, in a file with none, by their targets."""
    (prime, target), column = layout.sides, item_column(table.header)
    labels = spelt_alike(table.texts(column or target.sentences[0]))
    main = needed[: 4 if target.label else 2]
    own = [prime.verb, target.verb, *(() if target.label else target.sentences)]
    keys, factors = split_items(
        labels,
        kinds,
        [kind in main for kind in kinds],
        (spelt_alike(table.cells(name)) for name in own if name),
        map(spelt_alike, table.other_columns(layout.columns).values()),
    )
    by_key = {(key, kind): row for row, (key, kind) in enumerate(zip(keys, kinds, strict=True))}
    by_label: dict[tuple[str, _Kind], list[int]] = defaultdict(list)
    for row, label_and_kind in enumerate(zip(labels, kinds, strict=True)):
        by_label[label_and_kind].append(row)

    def refuse(row: int, problem: str, kind: _Kind, remedy: str) -> UserError:
        trial = f"a {kind[0]} prime" + f" and a {kind[1]} target" * bool(kind[1])
        return UserError(f"{table.place(row)}: item {labels[row]!r} {problem} {trial}. {remedy}.")

    # The commonest kind first, so that a misspelt condition is named at its own item.
    counts, lasts = Counter(kinds), {label: row for row, label in enumerate(labels)}
    for kind in sorted(needed, key=lambda kind: (kind not in main, -counts[kind])):
        for label, row in lasts.items():
            most = max(len(by_label[label, each]) for each in main) if kind in main else 1
            if len(by_label[label, kind]) < max(most, 1):
                remedy = "Give each item one row for each condition, spelt alike"
                raise refuse(row, "lacks a row with", kind, remedy)

    def row_of(first: int, kind: _Kind) -> int:
        if kind in main:
            return by_key[keys[first], kind]
        # One baseline may serve several versions of its item.
        rows = by_label[labels[first], kind]
        return max(rows, key=lambda row: sum(each[row] == each[first] for each in factors))

    items = sorted(row for (_, kind), row in by_key.items() if kind == main[0])
    found = {kind: [row_of(first, kind) for first in items] for kind in needed}
    used = set[int]().union(*found.values())
    for row, kind in enumerate(kinds):
        if row not in used and kind in found:
            remedy = "Remove one, or give each version of the item its own label in a column `item`"
            raise refuse(row, "has two rows with", kind, remedy)
    return found


class _Sentence(NamedTuple):
    verb: str
    text: str
    structure: str


def _by_twins(
    table: Table, layout: Layout, labels: list[list[str]], names: list[str], check: bool
) -> _Rows:
    """As in the authors' files, nothing but the sentences links an item's four rows."""
    (measured, other), sides = names, []
    for side, own in zip(layout.sides, labels, strict=True):
        verbs = table.words(side.verb, check) if side.verb else [""] * len(own)
        texts = table.words(side.sentences[0], check, is_sentence=True)
        sides.append(map(_Sentence, map(group_name, verbs), texts, own, strict=True))
    trials = list(zip(*sides, strict=True))
    waiting: dict[tuple[_Sentence, ...], list[int]] = defaultdict(list)
    # Who else meets a sentence, by their verb and structure: the twins are among them.
    partners: dict[tuple[int, _Sentence, str, str], dict[_Sentence, None]] = defaultdict(dict)
    for row, trial in reversed(list(enumerate(trials))):
        waiting[trial].append(row)
        for role, sentence in enumerate(trial):
            partners[role, trial[1 - role], sentence.verb, sentence.structure][sentence] = None
    twins: dict[_Sentence, _Sentence] = {}

    def twin_of(role: int, place: int) -> _Sentence:
        sentence, partner = trials[place][role], trials[place][1 - role]
        found = partners[role, partner, sentence.verb, other]
        if twins.get(sentence) not in found:
            start = place - place % TRIALS_PER_ITEM
            four = trials[start : start + TRIALS_PER_ITEM]
            best = _likeliest_twins(sentence, found, [trial[role] for trial in four])
            if len(best) > 1:
                raise UserError(
                    f"{table.place(place)}: {best[0].text!r} and {best[1].text!r} could both "
                    f"be the twin of {sentence.text!r}. Keep each pair's four rows together."
                )
            twins[sentence] = best[0] if best else sentence._replace(structure=other)
        return twins[sentence]

    def half_pair(row: int, kind: _Kind) -> UserError:
        return UserError(
            f"{table.place(row)}: half a pair. No row has its prime as {kind[0]} and its target as "
            f"{kind[1]}, with the same verbs and spelling. Give each pair four rows."
        )

    rows: _Rows = defaultdict(list)
    for row, trial in enumerate(trials):
        if trial[0].structure == trial[1].structure == measured:
            for prime, target in product(*((trial[r], twin_of(r, row)) for r in (0, 1))):
                kind = prime.structure, target.structure
                if not waiting[prime, target]:
                    raise half_pair(row, kind)
                rows[kind].append(waiting[prime, target].pop())
    if left := [row for unused in waiting.values() for row in unused]:
        raise half_pair(min(left), (measured, measured))
    return rows


def _likeliest_twins(
    sentence: _Sentence, candidates: Collection[_Sentence], neighbours: Sequence[_Sentence]
) -> list[_Sentence]:
    """Twins have the same phrases, or failing that the same words, or stand in neighbouring rows.

    Word order says nothing: the closest is often that of the sentence with its roles reversed.
    """
    if len(candidates) < 2:
        return list(candidates)
    near = [each for each in dict.fromkeys(neighbours) if each in candidates]
    for some in (near, candidates):
        if aligned := [each for each in some if align(sentence.text, each.text)]:
            return aligned
    own = _words(sentence.text)
    unshared = {each: len(own ^ _words(each.text)) for each in candidates}
    fewest = min(unshared.values())
    best = [each for each in candidates if unshared[each] == fewest]
    return [each for each in near if each in best] or best


@lru_cache(1 << 16)
def _words(text: str) -> frozenset[str]:
    """Text without spaces is compared by its characters."""
    return frozenset(text.lower().strip(" .").split() if " " in text else text)
