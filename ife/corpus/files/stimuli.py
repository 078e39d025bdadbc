"""The researcher's own stimuli."""

import codecs
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, field_validator

from ife.corpus.files.crossing import cross
from ife.corpus.files.layouts import ROLES, Layout, closest_layout, is_known
from ife.corpus.files.table_file import MAX_ROWS, Table, column_name, open_table
from ife.corpus.files.trial_rows import gather_items
from ife.corpus.files.written_twins import TwinMaker
from ife.records import MAX_TRIALS, TRIALS_PER_ITEM, Corpus, Item, UserError

log = logging.getLogger(__name__)


class FileCorpus(BaseModel, extra="forbid", frozen=True, coerce_numbers_to_str=True):
    path: Path
    columns: dict[str, str] | None
    structures: tuple[str, str] | None
    verbatim: bool
    check_rows: bool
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
            options="corpus.",
            most_rows=self._most_rows,
        )
        layout = closest_layout(table.header, self.structures)
        for column, title in (self.columns or {}).items():
            if column_name(title) not in map(column_name, table.titles):
                raise UserError(f"{self.path} has no column {title}. Correct corpus.columns.")
            if column_name(column) not in layout.columns:
                raise UserError(
                    f"corpus.columns: {column} is not one of {', '.join(layout.columns)}."
                )
        if not table.row_numbers:
            raise UserError(f"{self.path} has a header but no rows. Add one row for each pair.")
        corpus = self._read(table, layout, TwinMaker(table, layout, self.verbatim, self.check_rows))
        if not self.structures and not is_known(corpus.structures):
            log.info(
                "Measuring the share of '%s'. corpus.structures sets the order.",
                corpus.structures[0],
            )
            return replace(corpus, is_order_guessed=True)
        return corpus

    def _most_rows(self, header: list[str]) -> int:
        is_item = closest_layout(header, self.structures).row_is == "an item"
        return MAX_TRIALS // TRIALS_PER_ITEM if is_item else MAX_ROWS

    def _read(self, table: Table, layout: Layout, maker: TwinMaker) -> Corpus:
        columns = table.other_columns(layout.columns)
        if layout.row_is == "a trial":
            structures, items, rows = gather_items(table, layout, maker, self.structures)
            maker.finish(structures)
            extras = {title: [values[row] for row in rows] for title, values in columns.items()}
            return Corpus(structures, tuple(items), extras=extras)

        twins = list(map(maker.from_rows, layout.sides))
        maker.finish(layout.structures)
        if layout.row_is == "an item":
            rows_read = enumerate(zip(*twins, strict=True))
            items = [Item(prime, target, table.place(row)) for row, (prime, target) in rows_read]
        else:
            (listed,), numbers = twins, table.row_numbers
            pairs = cross(listed, self.max_items, self.seed)
            items = [
                Item(
                    listed[prime], listed[target], f"{table.place(prime)} before {numbers[target]}"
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
