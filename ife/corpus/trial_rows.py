"""The authors' layout: a row for each trial, in any order, and nothing to link a pair's four."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from ife.corpus.layouts import Layout, name_structures
from ife.corpus.table_file import Row, Table, column_name
from ife.corpus.written_twins import TwinMaker, group_name
from ife.records import Item, UserError


class _Sentence(NamedTuple):
    verb: str
    text: str
    structure: str


class _Trial(NamedTuple):
    prime: _Sentence
    target: _Sentence


def gather_items(
    table: Table, layout: Layout, maker: TwinMaker, given: Sequence[str] | None
) -> tuple[tuple[str, ...], list[Item], list[Row]]:
    """The structures, the items, and the row of each of their trials."""
    rows = list(table.rows)
    trials = [
        _Trial(*(_sentence(table.cells(row, side.columns)) for side in layout.sides))
        for row in rows
    ]
    structures = _structures(table, rows, trials, given)
    measured, other = map(column_name, structures)
    waiting: dict[_Trial, list[Row]] = defaultdict(list)
    # Who else meets a sentence, by their verb and structure: the twins are among them.
    partners: dict[tuple[int, _Sentence, str, str], dict[_Sentence, None]] = defaultdict(dict)
    for row, trial in zip(reversed(rows), reversed(trials), strict=True):
        waiting[trial].append(row)
        for role, sentence in enumerate(trial):
            partners[role, trial[1 - role], sentence.verb, sentence.structure][sentence] = None
    twins: dict[_Sentence, _Sentence] = {}

    def twin_of(role: int, trial: _Trial) -> _Sentence:
        sentence = trial[role]
        found = partners[role, trial[1 - role], sentence.verb, other]
        if twins.get(sentence) not in found:
            likeness = _likeness_to(sentence) if len(found) > 1 else lambda _: 0
            twins[sentence] = max(
                reversed(found), key=likeness, default=sentence._replace(structure=other)
            )
        return twins[sentence]

    items, in_order = [], []
    for row, trial in zip(rows, trials, strict=True):
        if trial.prime.structure == trial.target.structure == measured:
            primes, targets = ((trial[role], twin_of(role, trial)) for role in (0, 1))
            for wanted in (_Trial(prime, target) for prime in primes for target in targets):
                if not waiting[wanted]:
                    raise _half_pair(table, row, wanted.prime.structure, wanted.target.structure)
                in_order.append(waiting[wanted].pop())
            prime, target = (
                maker.make(row, a.verb, (a.text, b.text)) for a, b in (primes, targets)
            )
            items.append(Item(prime, target, table.place(row)))
    if left := [row for unused in waiting.values() for row in unused]:
        raise _half_pair(table, min(left), measured, measured)
    return structures, items, in_order


def _sentence(cells: Sequence[str]) -> _Sentence:
    verb, text, structure = cells
    return _Sentence(group_name(verb), text, column_name(structure))


def _structures(
    table: Table, rows: Sequence[Row], trials: Sequence[_Trial], given: Sequence[str] | None
) -> tuple[str, ...]:
    counts = Counter(sentence.structure for trial in trials for sentence in trial)
    structures = name_structures([name for name, _ in counts.most_common(2)], given, insist=False)
    if unknown := counts.keys() - set(map(column_name, structures)):
        for row, trial in zip(rows, trials, strict=True):
            if name := next((s.structure for s in trial if s.structure in unknown), None):
                raise UserError(
                    f"{table.place(row)}: '{name}' is an unknown structure. "
                    f"Make it {' or '.join(structures)}, or remove the row."
                )
    return structures


def _likeness_to(sentence: _Sentence) -> Callable[[_Sentence], tuple[float, float]]:
    """Twins have the same words, and among those that do, the most of them in the same order."""
    # Text without spaces is compared by its characters.
    split = (lambda text: text.lower().strip(" .").split()) if " " in sentence.text else list

    def likeness(other: _Sentence) -> tuple[float, float]:
        matcher = SequenceMatcher(None, split(sentence.text), split(other.text), autojunk=False)
        return matcher.quick_ratio(), matcher.ratio()

    return likeness


def _half_pair(table: Table, row: Row, prime: str, target: str) -> UserError:
    return UserError(
        f"{table.place(row)}: half a pair. No row has its prime as {prime} and its target as "
        f"{target}, with the same verbs and spelling. Give each pair four rows."
    )
