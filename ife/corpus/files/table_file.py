"""Reads a table from a delimited text file or a workbook, as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from python_calamine import CalamineError, CalamineWorkbook

from ife.records import UserError, gist
from ife.text_file import as_displayed, read_text, require_readable

MAX_ROWS = 5_000_000

_DELIMITERS = ",;\t|"
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_ROWS_SEARCHED_FOR_HEADER = 30
_NUMBER = re.compile(r"[+-]?(0|[1-9]\d{0,14}|(?=\.\d))(\.\d+)?([eE][+-]?\d{1,2})?", re.ASCII)
_SPREADSHEET_ERROR = re.compile(r"#(N/A|(REF|VALUE|DIV/0|NUM|NULL)!|NAME\?)")

Required: TypeAlias = Callable[[list[str]], Sequence[str]]
"""Gives the columns that a table with this header needs."""


class Row(NamedTuple):
    number: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    name: str
    """With what its rows are called, as in "my.csv, line"."""
    titles: list[str]
    header: list[str]
    rows: Iterator[Row]
    most_rows: int
    has_decimal_commas: bool = False

    def place(self, row: Row) -> str:
        return f"{self.name} {row.number}"

    def cells(self, row: Row, columns: Sequence[str]) -> list[str]:
        """None of them may be empty."""
        texts = []
        for column in columns:
            cell = row.cells[self._places[column]]
            texts.append(as_displayed(cell))
            if not texts[-1] or (cell[0] == "#" and _SPREADSHEET_ERROR.fullmatch(cell)):
                problem = f"is {cell or 'empty'}. Fill it or remove the row"
            elif "\n" in cell:
                problem = "runs over several lines. Remove the line break, or close its quotes"
            else:
                continue
            raise UserError(f"{self.place(row)}: {column} {problem}.")
        return texts

    def number(self, cell: str) -> float | None:
        plain = cell.replace(",", ".") if self.has_decimal_commas else cell
        plain = plain.replace("\N{MINUS SIGN}", "-")
        if not _NUMBER.fullmatch(plain):
            return None
        return int(plain) if plain.lstrip("+-").isdigit() else float(plain)

    def other_columns(self, rows: Sequence[Row], used: Sequence[str]) -> dict[str, list[Any]]:
        """A column of numbers becomes numbers, and an empty cell None."""
        columns: dict[str, list[Any]] = {}
        for place, (title, name) in enumerate(zip(self.titles, self.header, strict=True)):
            if title and name not in used:
                cells = [row.cells[place] for row in rows]
                numbers = {cell: self.number(cell) for cell in set(cells) - {"", "NA"}}
                # Labels such as 1.1 and 1.10 must stay apart.
                is_text = len(set(numbers.values()) - {None}) < len(numbers)
                values = {cell: cell or None for cell in cells} if is_text else numbers
                while title in columns:
                    title += "_"
                columns[title] = list(map(values.get, cells))
        return columns

    @cached_property
    def _places(self) -> dict[str, int]:
        return {column: place for place, column in enumerate(self.header)}


def column_name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", as_displayed(cell).lower())


def open_table(
    path: Path,
    *kinds: Required,
    renamed: Mapping[str, str] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Table:
    """The first of these `kinds` that has a header. `renamed` gives the file's own titles."""
    require_readable(path)
    names = {column_name(title): column_name(name) for name, title in (renamed or {}).items()}
    is_workbook = path.suffix.lower() in _WORKBOOKS
    content: Any = _read_sheets(path, sheet) if is_workbook else _read_lines(path, encoding)
    for required in kinds:
        search = _HeaderSearch(required, names)
        if tables := list((_sheets if is_workbook else _delimited)(path, content, search)):
            break
    else:
        raise UserError(search.complaint(path))
    if len(tables) > 1:
        raise UserError(f"{path} has several sheets with such columns. Name one as corpus.sheet.")
    for column in required(tables[0].header):
        if tables[0].header.count(column) > 1:
            raise UserError(f"{path} has two columns named {column}. Rename or remove one.")
    return tables[0]


class _HeaderSearch:
    def __init__(self, required: Required, names: Mapping[str, str]) -> None:
        self._required, self._names = required, names
        self._wanted = self._missing = list(required([]))

    def header_of(self, cells: Iterable[str]) -> list[str]:
        names = list(map(column_name, cells))
        # A column gives way to the one that has been given its name.
        taken = {new for old, new in self._names.items() if old in names}
        return [self._names.get(n, f"file_{n}" if n in taken else n) for n in names]

    def accepts(self, cells: Sequence[str]) -> bool:
        header = self.header_of(cells)
        wanted = list(self._required(header))
        missing = [column for column in wanted if column not in header]
        if len(wanted) - len(missing) > len(self._wanted) - len(self._missing):
            self._wanted, self._missing = wanted, missing
        return not missing

    def complaint(self, path: Path) -> str:
        titles = {new: old for old, new in self._names.items()}
        missing, wanted = (
            ", ".join(titles.get(c, c) for c in cs) for cs in (self._missing, self._wanted)
        )
        return f"{path} has no column {missing}. Give it a header with {wanted}."


def _read_sheets(path: Path, wanted: str | None) -> dict[str, list[list[str]]]:
    try:
        with CalamineWorkbook.from_path(path) as book:
            if wanted and wanted not in book.sheet_names:
                raise UserError(
                    f"{path} has no sheet {wanted}. It has {', '.join(book.sheet_names)}."
                )
            sheets = [
                book.get_sheet_by_name(name) for name in ([wanted] if wanted else book.sheet_names)
            ]
    except (CalamineError, OSError) as error:
        raise UserError(
            f"Cannot read {path} as a workbook: {gist(error)}. Save it again."
        ) from error
    return {
        sheet.name: [list(map(_cell_text, row)) for row in sheet.to_python(skip_empty_area=False)]
        for sheet in sheets
    }


def _sheets(
    path: Path, sheets: Mapping[str, list[list[str]]], search: _HeaderSearch
) -> Iterator[Table]:
    for name, rows in sheets.items():
        for index, titles in enumerate(rows[:_ROWS_SEARCHED_FOR_HEADER]):
            if search.accepts(titles):
                numbered = map(Row._make, enumerate(rows[index + 1 :], index + 2))
                yield _table(
                    f"{path}, sheet {name}, row",
                    titles,
                    search,
                    numbered,
                    len(rows) - index - 1,
                )
                break


def _cell_text(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _read_lines(path: Path, encoding: str | None) -> list[str]:
    with path.open("rb") as file:  # before any decoding, which would take a while
        blocks = iter(partial(file.read, 1 << 24), b"")
        count = sum(block.count(b"\n") or block.count(b"\r") for block in blocks)
    if count > MAX_ROWS + _ROWS_SEARCHED_FOR_HEADER:
        raise UserError(f"{path} has more than {MAX_ROWS:,} rows. Split it.")
    text = read_text(path, encoding, ", or name its own, as in corpus.encoding=cp1250")
    return io.StringIO(text, newline=None).readlines()


def _delimited(path: Path, lines: list[str], search: _HeaderSearch) -> Iterator[Table]:
    for index, line in enumerate(lines[:_ROWS_SEARCHED_FOR_HEADER]):
        for delimiter in _DELIMITERS:
            start = line[: csv.field_size_limit()]
            titles = next(csv.reader([start], delimiter=delimiter, skipinitialspace=True))
            if search.accepts(titles):
                rows = _parsed(path, lines, index + 1, delimiter, len(titles))
                count = sum(bool(line.strip(f"{delimiter} \n")) for line in lines[index + 1 :])
                yield _table(f"{path}, line", titles, search, rows, count, delimiter == ";")
                return


def _table(
    name: str,
    titles: list[str],
    search: _HeaderSearch,
    rows: Iterable[Row],
    most_rows: int,
    has_decimal_commas: bool = False,
) -> Table:
    """Leaves out blank rows, and the header where two files have been joined."""
    first, header = column_name(titles[0]), search.header_of(titles)
    data = (
        row
        for row in rows
        if any(row.cells)
        and not (column_name(row.cells[0]) == first and search.header_of(row.cells) == header)
    )
    return Table(name, list(map(as_displayed, titles)), header, data, most_rows, has_decimal_commas)


def _parsed(path: Path, lines: list[str], start: int, delimiter: str, width: int) -> Iterator[Row]:
    padding = re.compile(rf'(?<!")" +(?={re.escape(delimiter)}|$)')  # after a closing quote
    body = (padding.sub('"', line) if '" ' in line else line for line in islice(lines, start, None))
    rows = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 1
    first_wide_line, some_row_fits = None, False
    try:
        for row in rows:
            cells = [cell.strip() for cell in row]
            if any(cells) and len(cells) > width:
                first_wide_line = first_wide_line or line
            elif any(cells):
                some_row_fits = True
            # An empty surplus cell is harmless only if every row ends with one.
            if any(cells[width:]) or (first_wide_line and some_row_fits):
                raise UserError(
                    f"{path}, line {first_wide_line}: more cells than the header has columns. "
                    f"Put quotes round text that contains {delimiter!r}."
                )
            yield Row(line, (cells + [""] * width)[:width])
            line = start + 1 + rows.line_num
    except csv.Error as error:
        raise UserError(
            f"{path}, line {line}: the quotes do not pair up. Put a cell that contains quotes "
            "inside quotes, and double those within it."
        ) from error
