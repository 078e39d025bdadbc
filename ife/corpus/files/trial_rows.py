"""The authors' layout: a row for each trial, in any order, and nothing to link a pair's four."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ife.corpus.files.alignment import align
from ife.corpus.files.layouts import Layout, Side, name_structures
from ife.corpus.files.table_file import Table, column_name
from ife.corpus.files.written_twins import TwinMaker, group_name
from ife.records import TRIALS_PER_ITEM, Item, UserError


class _Sentence(NamedTuple):
    verb: str
    text: str
    structure: str


class _Trial(NamedTuple):
    prime: _Sentence
    target: _Sentence


def gather_items(
    table: Table, layout: Layout, maker: TwinMaker, given: Sequence[str] | None
) -> tuple[tuple[str, ...], list[Item], list[int]]:
    """The structures, the items, and the row of each of their trials."""
    primes_read, targets_read = (_sentences(table, side, maker.check_rows) for side in layout.sides)
    trials = list(map(_Trial, primes_read, targets_read))
    structures = _structures(table, trials, given)
    measured, other = map(column_name, structures)
    waiting: dict[_Trial, list[int]] = defaultdict(list)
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

    items, in_order = [], []
    for row, trial in enumerate(trials):
        if trial.prime.structure == trial.target.structure == measured:
            primes, targets = ((trial[role], twin_of(role, row)) for role in (0, 1))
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


def _sentences(table: Table, side: Side, check: bool) -> Iterator[_Sentence]:
    verb, text, structure = side.columns
    verbs = map(lru_cache(None)(group_name), table.words(verb, check))
    texts = table.words(text, check, is_sentence=True)
    return map(_Sentence, verbs, texts, map(column_name, table.texts(structure)))


def _structures(
    table: Table, trials: Sequence[_Trial], given: Sequence[str] | None
) -> tuple[str, ...]:
    counts = Counter(sentence.structure for trial in trials for sentence in trial)
    structures = name_structures([name for name, _ in counts.most_common(2)], given, insist=False)
    if unknown := counts.keys() - set(map(column_name, structures)):
        for row, trial in enumerate(trials):
            if name := next((s.structure for s in trial if s.structure in unknown), None):
                raise UserError(
                    f"{table.place(row)}: '{name}' is an unknown structure. "
                    f"Make it {' or '.join(structures)}, or remove the row."
                )
    return structures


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


def _half_pair(table: Table, row: int, prime: str, target: str) -> UserError:
    return UserError(
        f"{table.place(row)}: half a pair. No row has its prime as {prime} and its target as "
        f"{target}, with the same verbs and spelling. Give each pair four rows."
    )
