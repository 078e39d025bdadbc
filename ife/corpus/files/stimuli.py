"""The researcher's own stimuli."""

import codecs
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, field_validator

from ife.corpus.files.crossing import cross
from ife.corpus.files.layouts import ROLES, Layout, closest_layout, is_known
from ife.corpus.files.table_file import Table, column_name, open_table
from ife.corpus.files.trial_rows import gather_items
from ife.corpus.files.written_twins import TwinMaker
from ife.records import MAX_TRIALS, TRIALS_PER_ITEM, Corpus, Item, UserError

log = logging.getLogger(__name__)


class FileCorpus(BaseModel, extra="forbid", frozen=True, coerce_numbers_to_str=True):
    path: Path
    columns: dict[str, str] | None
    structures: tuple[str, str] | None
    verbatim: bool
    encoding: str | None
    sheet: str | None
    max_items: int = Field(ge=1, le=MAX_TRIALS // TRIALS_PER_ITEM)
    seed: int

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, name: str | None) -> str | None:
        try:
            return name and codecs.lookup(name).name
        except LookupError:
            raise ValueError("it should be a name such as cp1250 or shift_jis") from None

    @field_validator("structures")
    @classmethod
    def _differ(cls, names: tuple[str, str] | None) -> tuple[str, str] | None:
        if names and column_name(names[0]) == column_name(names[1]):
            raise ValueError("they should be two different names")
        return names

    def build(self) -> Corpus:
        table = open_table(
            self.path.expanduser(),
            # A title above the header could pass for that of a list, so that comes last.
            lambda header: closest_layout(header, self.structures, with_lists=False).columns,
            lambda header: closest_layout(header, self.structures).columns,
            renamed=self.columns,
            encoding=self.encoding,
            sheet=self.sheet,
        )
        layout = closest_layout(table.header, self.structures)
        for column, title in (self.columns or {}).items():
            if column_name(title) not in map(column_name, table.titles):
                raise UserError(f"{self.path} has no column {title}. Correct corpus.columns.")
            if column_name(column) not in layout.columns:
                raise UserError(
                    f"corpus.columns: {column} is not one of {', '.join(layout.columns)}."
                )
        if layout.row_is == "an item" and TRIALS_PER_ITEM * table.most_rows > MAX_TRIALS:
            raise UserError(f"{self.path} makes more than {MAX_TRIALS:,} trials. Split it.")
        maker = TwinMaker(table, layout, self.verbatim)
        corpus = self._read(table, layout, maker)
        if not corpus.items:
            raise UserError(f"{self.path} has a header but no rows. Add one row for each pair.")
        if maker.changed:
            log.info(
                "%s sentences are brought to the scoring convention, as in %r to %r. "
                "corpus.verbatim=true keeps them as they are.",
                *(f"{len(maker.changed):,}", *next(iter(maker.changed.items()))),
            )
        if not self.structures and not is_known(corpus.structures):
            log.info(
                "Measuring the share of '%s'. corpus.structures sets the order.",
                corpus.structures[0],
            )
            return replace(corpus, is_order_guessed=True)
        return corpus

    def _read(self, table: Table, layout: Layout, maker: TwinMaker) -> Corpus:
        if layout.row_is == "a trial":
            structures, items, rows = gather_items(table, layout, maker, self.structures)
            return Corpus(
                structures, tuple(items), extras=table.other_columns(rows, layout.columns)
            )

        rows = list(table.rows)
        twins = [[maker.from_row(row, side) for side in layout.sides] for row in rows]
        columns = table.other_columns(rows, layout.columns)
        if layout.row_is == "an item" or not rows:
            items = [Item(a, b, table.place(row)) for (a, b), row in zip(twins, rows, strict=True)]
        else:
            pairs = cross([pair for (pair,) in twins], self.max_items, self.seed)
            items = [
                Item(
                    twins[prime][0],
                    twins[target][0],
                    f"{table.place(rows[prime])} before {rows[target].number}",
                )
                for prime, target in pairs
            ]
            columns = {
                f"{role}_{title}": [values[pair[side]] for pair in pairs]
                for side, role in enumerate(ROLES)
                for title, values in columns.items()
            }
        extras = {title: _for_each_trial(values) for title, values in columns.items()}
        return Corpus(layout.structures, tuple(items), extras=extras)


def _for_each_trial(values: list[Any]) -> list[Any]:
    return [value for value in values for _ in range(TRIALS_PER_ITEM)]
