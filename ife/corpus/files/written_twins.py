"""Makes twins of the sentences in a user's file."""

import unicodedata
from collections.abc import Sequence

from ife.corpus.files.alignment import find_regions, find_verb
from ife.corpus.files.layouts import Layout, Side
from ife.corpus.files.table_file import Row, Table
from ife.corpus.generated.frames import capitalized
from ife.records import Twins, UserError


def group_name(verb: str) -> str:
    return unicodedata.normalize("NFKC", verb).lower().rstrip(".") or verb


class TwinMaker:
    def __init__(self, table: Table, layout: Layout, verbatim: bool) -> None:
        self._table, self._layout, self._verbatim = table, layout, verbatim
        self._made: dict[tuple[str | None, ...], Twins] = {}
        self.changed: dict[str, str] = {}
        """The sentences that were brought to the scoring convention."""

    def from_row(self, row: Row, side: Side) -> Twins:
        verb = self._table.cells(row, [side.verb])[0] if side.verb else None
        return self.make(row, verb, self._table.cells(row, side.sentences))

    def make(self, row: Row, verb: str | None, written: Sequence[str]) -> Twins:
        key = (verb, *written)
        if key not in self._made:
            sentences = tuple(map(self._conventional, written))
            if sentences[0] == sentences[1]:
                raise UserError(
                    f"{self._table.place(row)}: the two structures' sentences are both "
                    f"{sentences[0]!r}. Correct one of them."
                )
            if self._layout.row_is == "a pair" and not any(map(str.isalpha, "".join(sentences))):
                raise UserError(
                    f"{self._table.place(row)}: {sentences[0]!r} is no sentence. Check the file."
                )
            regions = find_regions(sentences)
            if not (verb := verb or find_verb(sentences, regions)):
                raise UserError(
                    f"{self._table.place(row)}: cannot find the verb, since {sentences[0]!r} and "
                    f"{sentences[1]!r} do not have the same phrases. Correct one of them."
                )
            self._made[key] = Twins(group_name(verb), sentences, {}, regions)
        return self._made[key]

    def _conventional(self, sentence: str) -> str:
        if self._verbatim:
            return sentence
        if sentence.endswith(" .") and sentence.islower():
            self.changed[sentence] = f"{capitalized(sentence[:-2])}."
        elif self._layout.lacks_full_stops and sentence[-1].isalnum():
            self.changed[sentence] = f"{sentence}."
        return self.changed.get(sentence, sentence)
