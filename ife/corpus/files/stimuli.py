"""The researcher's own stimuli."""

import codecs
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, Field, field_validator

from ife.corpus.files.crossing import cross
from ife.corpus.files.design import Design, find_design
from ife.corpus.files.layouts import ROLES, closest_layout, is_known, item_column
from ife.corpus.files.table_file import MAX_ROWS, Table, column_name, open_table
from ife.corpus.files.written_twins import TwinMaker
from ife.records import ITEM_COLUMN, MAX_TRIALS, TRIALS_PER_ITEM, Corpus, Item, UserError
from ife.text_file import looks_like_sentence, spelt_alike

log = logging.getLogger(__name__)

_MOST_LEVELS_SHOWN, _CELLS_SAMPLED = 6, 200


class FileCorpus(BaseModel, extra="forbid", frozen=True, coerce_numbers_to_str=True):
    path: Path
    columns: dict[str, str] | None
    structures: tuple[str, str] | None
    conditions: list[str] | None
    region_mark: str | None = Field(min_length=1)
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

    def build(self, frame: pd.DataFrame | None = None) -> Corpus:
        """A `frame` takes the file's place."""
        table = open_table(
            self.path.expanduser() if frame is None else frame,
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
        if not table.row_numbers:
            raise UserError(f"{table.source} has a header but no rows. Add one row for each pair.")
        design = find_design(table, layout, self.structures, self.conditions, self.check_rows)
        used = [column for side in design.sides for column in side.columns]
        optional = [f"{role}_verb" for role in ROLES if not layout.finds_verbs]
        table.check_renamed(self.columns, [*used, *optional, "item"], "corpus.columns")
        rows = [rows for both in design.rows for rows in both]
        if len(rows) * len(rows[0]) > MAX_TRIALS and len(layout.sides) > 1:
            raise UserError(f"{table.source} has more than {MAX_TRIALS:,} trials. Split it.")

        mark = None if self.verbatim else self.region_mark
        maker = TwinMaker(table, layout, self.verbatim, self.check_rows, mark)
        primes, targets = maker.read(design, 0), maker.read(design, 1)
        maker.finish(design.structures)
        columns = _with_item_title(table, table.other_columns(used))
        if len(layout.sides) > 1:
            items = list(map(Item, primes, targets, map(table.place, rows[0]), strict=True))
            sources = {"": [row for item in zip(*rows, strict=True) for row in item]}
        else:
            pairs, numbers = cross(targets, self.max_items, self.seed), table.row_numbers
            items = [
                Item(primes[p], targets[t], f"{table.place(p)} before {numbers[t]}")
                for p, t in pairs
            ]
            sources = {
                f"{role}_": [pair[side] for pair in pairs for _ in rows]
                for side, role in enumerate(ROLES)
            }
        extras = {
            prefix + title: list(map(values.__getitem__, of_trials))
            for prefix, of_trials in sources.items()
            for title, values in columns.items()
        }
        is_guessed = not self.structures and not is_known(design.structures)
        corpus = Corpus(design.structures, tuple(items), design.controls, extras, is_guessed)
        _describe(table.source, corpus, design, layout.finds_verbs, columns)
        return corpus

    def _most_rows(self, header: list[str]) -> int:
        sides = closest_layout(header, self.structures).sides
        is_item = len(sides) > 1 and not sides[0].label
        return MAX_TRIALS // TRIALS_PER_ITEM if is_item else MAX_ROWS


def _with_item_title(table: Table, columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """The analysis knows the items' labels by their title, also where corpus.columns gave it."""
    column = item_column(table.header)
    title = column and table.titles[table.header.index(column)]
    if not title or ITEM_COLUMN.fullmatch(title):
        return columns
    names = {title: "item", "item": "item_"}
    return {names.get(name, name): values for name, values in columns.items()}


def _describe(
    source: str, corpus: Corpus, design: Design, finds_verbs: bool, columns: dict[str, list[Any]]
) -> None:
    """So that a misunderstanding shows before the model loads."""

    def levels(values: Sequence[Any]) -> str:
        found = [str(value) for value in dict.fromkeys(spelt_alike(values)) if value is not None]
        return ", ".join(found) if len(found) <= _MOST_LEVELS_SHOWN else f"{len(found):,} values"

    def has_sentences(values: Sequence[Any]) -> bool:
        filled = list(dict.fromkeys(filter(None, values)))[:_CELLS_SAMPLED]
        return 2 * sum(map(looks_like_sentence, filled)) > len(filled)

    unscored = [title for title, values in columns.items() if has_sentences(values)]
    factors = [f"{title} ({levels(columns[title])})" for title in columns if title not in unscored]
    item, verbs = corpus.items[0], {item.prime.group for item in corpus.items}
    lines = {
        "Prime conditions": ", ".join(corpus.prime_structures),
        "Target structures": f"{', '.join(corpus.structures)} (the first one's share is measured)"
        + ". corpus.structures sets the order." * corpus.is_order_guessed,
        "Prime verbs": f"{len(verbs):,}"
        if design.sides[0].verb or finds_verbs
        else "no column is named prime_verb, so there will be priming but no slope",
        "Factors for study.by": "; ".join(factors) or "none",
        "Regions of a target": ", ".join(region.name for region in item.target.regions[0]),
        "One trial": f"{item.prime.sentences[0]!r}, then {item.target.sentences[0]!r}",
    }
    about = "".join(f"\n  {name}: {text}" for name, text in lines.items())
    count = len(corpus.items)
    log.info("%s has %s.%s", source, f"{count:,} item" + "s" * (count > 1), about)
    if repeats := count - len(set(corpus.items)):
        log.warning("%s of the items repeat an earlier one, and are counted again.", f"{repeats:,}")
    if unscored:
        log.warning(
            "These columns hold sentences, but are not scored: %s. To score one as a prime, fill "
            "all its cells and name it in corpus.conditions.",
            ", ".join(unscored),
        )
