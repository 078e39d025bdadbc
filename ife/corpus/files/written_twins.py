"""Makes twins of the sentences in a user's file, and refuses those that cannot be twins."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from ife.corpus.files import alignment
from ife.corpus.files.alignment import align, clauses, find_regions, find_verb, is_form_of, lemmas
from ife.corpus.files.design import Design
from ife.corpus.files.layouts import MARKERS, Layout
from ife.corpus.files.table_file import Table
from ife.corpus.generated.frames import capitalized
from ife.records import NO_VERB, Region, Twins, UserError
from ife.text_file import CLOSING_QUOTES, FULL_STOPS, group_name

log = logging.getLogger(__name__)

type _Pair = tuple[str, ...]

_FUNCTION_WORDS = alignment.DETERMINERS | alignment.AUXILIARIES | set(
    "i me you he him she it we us they them someone somebody to for by with of got get gets".split()  # noqa: SIM905
)  # fmt: skip
_HANGUL = re.compile("[\uac00-\ud7af]")


class TwinMaker:
    def __init__(
        self,
        table: Table,
        layout: Layout,
        verbatim: bool,
        check_rows: bool,
        mark: str | None = None,
    ) -> None:
        self._table, self._layout = table, layout
        self._verbatim, self._check_rows, self._mark = verbatim, check_rows, mark
        self._made: dict[tuple[str | None, ...], Twins] = {}
        self._rows: dict[Twins, int] = {}
        self._changed: dict[str, str] = {}

    def read(self, design: Design, role: int) -> list[Twins]:
        """Each item's prime (0) or target (1)."""
        side, main = design.sides[role], [rows for both in design.rows[:2] for rows in both]
        by_condition = list(zip(*design.rows, strict=True)) if role else design.rows
        # A control prime may have a verb of its own, but counts with its item's.
        verbs = self._column(side.verb, main, False) if side.verb else [None] * len(main[0])
        sentences = map(self._column, side.sentences, by_condition, strict=False)
        return list(map(self._make, main[0], verbs, *sentences, strict=False))

    def _column(
        self, column: str, places: Sequence[Sequence[int]], is_sentence: bool = True
    ) -> list[str]:
        """Each item's text, which must be the same in all of its `places`."""

        def read(rows: Sequence[int]) -> list[str]:
            texts = self._table.take(column, rows).words(column, self._check_rows, is_sentence)
            return texts if is_sentence else list(map(group_name, texts))

        texts = read(places[0])
        for rows in (each for each in places if each is not places[0]):
            for row, text, other in zip(rows, texts, read(rows), strict=True):
                if text != other:
                    raise UserError(
                        f"{self._table.place(row)}: {column} is {other!r}, but {text!r} in another "
                        "row of the same item. Make them the same."
                    )
        return texts

    def _make(self, row: int, *key: str | None) -> Twins:
        if key not in self._made:
            verb, *written = key
            sentences, marked = zip(*(self._unmarked(text or "") for text in written), strict=True)
            if len(set(sentences)) < len(sentences):
                raise UserError(
                    f"{self._table.place(row)}: two conditions' sentences are both "
                    f"{max(sentences, key=sentences.count)!r}. Correct one of them."
                )
            if self._layout.finds_verbs and not (verb := find_verb(sentences[:2])):
                raise UserError(
                    f"{self._table.place(row)}: cannot find an English verb with the same phrases "
                    f"in {sentences[0]!r} and {sentences[1]!r}. Correct one of them, or add the "
                    "verbs and name the columns in corpus.columns."
                )
            found = find_regions(sentences[:2], verb or find_verb(sentences[:2]))
            found += tuple((Region("sentence", len(text)),) for text in sentences[2:])
            regions = tuple(own or other for own, other in zip(marked, found, strict=True))
            twins = self._made[key] = Twins(verb or NO_VERB, sentences, {}, regions)
            self._rows.setdefault(twins, row)
        return self._made[key]

    def _unmarked(self, text: str) -> tuple[str, tuple[Region, ...]]:
        # A bar that ends a text is a full stop, as Hindi is often typed.
        if self._mark and self._mark in text and not text.endswith(self._mark):
            return alignment.marked_regions(text, self._mark)
        return self._conventional(text), ()

    def finish(self, structures: Sequence[str]) -> None:
        """Checks the twins against each other, and says what was done to their text."""
        rows = {twins.sentences[:2]: row for twins, row in self._rows.items()}
        checks = _unlike(rows), _uneven(rows), _swapped(rows, structures), _other_verbs(self._rows)
        for row, problem in (found for check in checks if self._check_rows for found in check):
            raise UserError(
                f"{self._table.place(row)}: {problem} If it is meant so, set "
                "corpus.check_rows=false."
            )
        if self._changed:
            log.info(
                "%s sentences are brought to the scoring convention, as in %r to %r. "
                "corpus.verbatim=true keeps them as they are.",
                *(f"{len(self._changed):,}", *next(iter(self._changed.items()))),
            )
        detached = [text for pair in rows for text in pair if re.search(r" [.,]( |$)", text)]
        if detached and not self._verbatim:
            log.warning(
                "%s sentences have a space before a full stop or comma, as in %r. They are scored "
                "so, which lowers their log-probs. Remove the space if it is not meant.",
                *(f"{len(detached):,}", detached[0]),
            )

    def _conventional(self, text: str) -> str:
        if self._verbatim:
            return text
        if text.endswith(" .") and text.islower():
            sentences = re.split(r"(?<= [.!?]) ", text)
            self._changed[text] = re.sub(
                r" ([.,!?;:])(?= |$)", r"\1", " ".join(map(capitalized, sentences))
            )
        elif self._layout.lacks_full_stops and text[-1].isalnum():
            self._changed[text] = f"{text}."
        return self._changed.get(text, text)


def _words(text: str) -> list[str]:
    """Korean by syllable, since its words are short and end in their case."""
    words = (word for clause in clauses(_HANGUL.sub(r" \g<0> ", text)) for word in clause)
    return [word for word in words if any(map(str.isalnum, word))]


def _content(text: str) -> frozenset[str]:
    return frozenset(_words(text)) - _FUNCTION_WORDS


def _unshared(one: frozenset[str], other: frozenset[str]) -> list[str]:
    """The words of one with no form in the other. Three letters in common pass for a form."""
    text = " ".join(other)
    return [
        word
        for word in one - other
        if not any(word[n : n + 3] in text for n in range(max(1, len(word) - 2)))
        and not (word.isascii() and any(is_form_of(word, each) for each in other - one))
    ]


def _unlike(rows: Mapping[_Pair, int]) -> Iterator[tuple[int, str]]:
    """Twins may differ a little by design, unless the rest of the file shows that they do not."""
    loose = [pair for pair in rows if not _has_same_phrases(pair)]
    present = [{_content(pair[side]) for pair in rows} for side in (0, 1)] if loose else []
    for pair in loose:
        one, other = map(_content, pair)
        unshared = _unshared(one, other), _unshared(other, one)
        differing = min(map(len, unshared))
        # Short words alone may be pronouns in another case, as in "sie sah ihn".
        share = 0.5 if "".join(pair).isascii() else 0.7  # Polish "pies" is "psa" in a passive
        is_far = differing >= max(2, share * min(len(one), len(other))) and all(
            any(len(word) > 3 or not word.isascii() for word in words) for words in unshared
        )
        is_another_rows = one in present[1] or other in present[0]
        # Fillers may differ, so one sentence of each is enough.
        parts = [[_content(" ".join(clause)) for clause in clauses(text)] for text in pair]
        if len(parts[0]) > 1 and any(
            not _unshared(a, b) for a, b in zip(*parts, strict=False) if a and b
        ):
            continue
        if is_far or (differing and (is_another_rows or 4 * len(loose) <= len(rows))):
            problem = f"{pair[0]!r} and {pair[1]!r} have different words. Has a cell or a column"
            yield rows[pair], f"{problem} moved? Put each sentence beside its twin."


def _uneven(rows: Mapping[_Pair, int]) -> Iterator[tuple[int, str]]:
    """A twin that is spared its full stop, or lacks its capital, would tilt the share."""
    for pair, row in rows.items():
        ends = {text.rstrip(f"{CLOSING_QUOTES}) ")[-1:] in FULL_STOPS for text in pair}
        firsts = [text.partition(" ")[0] for text in pair]
        is_uncapitalised = any(w.islower() and w[0].isalpha() for w in firsts) and any(
            word[0].isupper() for word in firsts
        )
        if len(ends) > 1 or is_uncapitalised:
            mark = "ends with a full stop" if len(ends) > 1 else "begins with a capital"
            yield row, f"only one of {pair[0]!r} and {pair[1]!r} {mark}. Make them alike."


def _has_same_phrases(pair: _Pair) -> bool:
    found = align(*pair)
    # A verb that neither form shows to be English is taken on trust.
    return found is not None and (
        not found.is_english or is_form_of(*found.verbs) or not all(map(lemmas, found.verbs))
    )


def _swapped(rows: Mapping[_Pair, int], structures: Sequence[str]) -> Iterator[tuple[int, str]]:
    """A structure shows in its name's English words, or in those it has in the other rows."""
    markers = [MARKERS.get(name.lower(), ()) for name in structures]
    sides = {pair: _distinctions(pair) for pair in rows}
    leaning: Counter[str] = Counter()
    for distinctions in sides.values():
        leaning.update(distinctions)
    usual = {word: n / abs(n) for word, n in leaning.items() if abs(n) >= max(2, len(rows) / 4)}
    named = Counter(markers[0])
    named.subtract(markers[1])
    marked = {pair[0] for pair in rows if not set(markers[0]).isdisjoint(_words(pair[0]))}
    are_english_datives = "to" in markers[0] and len(marked) > 0.75 * len(rows)
    for pair, distinctions in sides.items():
        votes = (
            sum(signs.get(word, 0) * side for word, side in distinctions.items())
            for signs in (named, usual)
        )
        vote = next(filter(None, votes), 0)
        if not vote and are_english_datives and pair[0] not in marked:
            problem = f"{pair[0]!r} is given as {structures[0]}, but has no 'to' or 'for'."
            yield rows[pair], f"{problem} Is it cut short?"
        if vote < 0:
            problem = f"{pair[0]!r} is given as {structures[0]} and {pair[1]!r} as {structures[1]},"
            yield rows[pair], f"{problem} but they look the other way round. Swap them."


def _distinctions(pair: _Pair) -> dict[str, int]:
    """What only the first has (1) and what only the second has (-1)."""
    if found := align(*pair):
        return {"by" if "by" in found.regions[found.longer] else "to": 1 - 2 * found.longer}
    one, other = (
        Counter([*words, "final particle" * (words[-1] in alignment.PARTICLES)] if words else [])
        for words in map(_words, pair)
    )
    return dict.fromkeys(one - other, 1) | dict.fromkeys(other - one, -1)


def _other_verbs(rows: Mapping[Twins, int]) -> Iterator[tuple[int, str]]:
    """A verb column may hold any labels, but not the verb of another row's sentences."""
    alignments = ((twins, align(*twins.sentences[:2])) for twins in rows)
    verbs = {twins: found.verbs[0] for twins, found in alignments if found and found.is_english}
    in_use = {lemma for verb in verbs.values() for lemma in lemmas(verb)}
    for twins, verb in verbs.items():
        text, named = twins.sentences[0], twins.group
        if (
            named in in_use
            and not is_form_of(verb, named)
            and not any(is_form_of(word, named) for word in _words(text))
        ):
            yield rows[twins], f"{text!r} does not have the verb {named}. Correct it."
