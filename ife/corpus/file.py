"""The researcher's own pairs, in the six-column layout."""

import unicodedata
from pathlib import Path

from pydantic import BaseModel, Field

from ife.corpus.table_file import read_rows
from ife.records import MAX_TRIALS, TRIALS_PER_ITEM, Corpus, Item, Twins, UserError

COLUMNS = ("prime_verb", "prime_do", "prime_pd", "target_verb", "target_do", "target_pd")


class FileCorpus(BaseModel, extra="forbid", frozen=True):
    path: Path = Field(strict=False)

    def build(self) -> Corpus:
        items: list[Item] = []
        for line, cells in read_rows(self.path.expanduser(), COLUMNS):
            if TRIALS_PER_ITEM * len(items) >= MAX_TRIALS:
                raise UserError(f"{self.path} makes more than {MAX_TRIALS:,} trials. Split it.")
            prime, target = self._twins(line, *cells[:3]), self._twins(line, *cells[3:])
            items.append(Item(prime, target, f"{self.path}, line {line}"))
        if not items:
            raise UserError(f"{self.path} has a header but no rows. Add one row for each pair.")
        return Corpus(("PD", "DO"), tuple(items))

    def _twins(self, line: int, verb: str, do: str, pd: str) -> Twins:
        if do == pd:
            raise UserError(
                f"{self.path}, line {line}: the DO and the PD sentence are both {do!r}. "
                "Correct one of them."
            )
        return Twins(unicodedata.normalize("NFKC", verb).lower().rstrip(".") or verb, (pd, do))
