"""Reads a table from a delimited text file or a workbook, as people and spreadsheets save them."""

import csv
import io
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

import pandas as pd

from ife.corpus.files.workbook import UNSAVED, Formatted, Sheet, read_plain, read_xlsx
from ife.records import UserError, gist
from ife.text_file import as_displayed, is_missing, read_bytes, read_text

MAX_ROWS, MAX_COLUMNS = 5_000_000, 500

_DELIMITERS = ",;\t|"
_WORKBOOKS = {".xlsx": read_xlsx, ".xlsm": read_xlsx} | dict.fromkeys((".xls", ".ods"), read_plain)
_ROWS_SEARCHED_FOR_HEADER = 30
_NUMBER = re.compile(r"[+-]?(0|[1-9]\d{0,14}|(?=\.\d))(\.\d+)?([eE][+-]?\d{1,3})?", re.ASCII)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_TRUTH = {"true": True, "false": False}

type Required = Callable[[list[str]], Sequence[str]]
"""Gives the columns that a table with this header needs."""

type _Row = tuple[int, Sequence[str]]


@dataclass(frozen=True)
class Table:
    """Its methods give a column's value in each row, or refuse the first bad one."""

    name: str
    """With what its rows are called, as in "my.csv, line"."""
    titles: list[str]
    header: list[str]
    """The titles as column names."""
    row_numbers: Sequence[int]
    columns: Sequence[Sequence[str]]
    decimal_mark: str = "."
    quoted: Collection[int] = ()
    """The columns in quotes, in a file that leaves its numbers without."""
    frame: pd.DataFrame | None = None
    """Where the table came as one. Its other columns keep their values."""

    @property
    def source(self) -> str:
        return self.name.rpartition(",")[0]

    def take(self, column: str, rows: Sequence[int]) -> Table:
        if rows == range(len(self.row_numbers)):
            return self
        numbers = list(map(self.row_numbers.__getitem__, rows))
        cells = list(map(self.cells(column).__getitem__, rows))
        return replace(self, titles=[column], header=[column], row_numbers=numbers, columns=[cells])

    def check_renamed(self, renamed: Mapping[str, str] | None, used: list[str], key: str) -> None:
        for column, title in (renamed or {}).items():
            if column_name(title) not in map(column_name, self.titles):
                raise UserError(f"{self.source} has no column {title}. Correct {key}.")
            if column_name(column) not in used:
                raise UserError(f"{key}: {column} is not one of {', '.join(dict.fromkeys(used))}.")

    def place(self, row: int) -> str:
        return f"{self.name} {self.row_numbers[row]}"

    def cells(self, column: str) -> Sequence[str]:
        return self.columns[self.header.index(column)]

    def refuse(self, column: str, cell: str, problem: str) -> NoReturn:
        raise UserError(f"{self.place(self.cells(column).index(cell))}: {column} {problem}.")

    def texts(self, column: str) -> list[str]:
        cells = self.cells(column)
        if Formatted in set(map(type, cells)):
            row = list(map(type, cells)).index(Formatted)
            raise UserError(
                f"{self.place(row)}: {column} holds the number or date {cells[row]}, which may be "
                "shown otherwise. Enter it as text, or save the sheet as CSV."
            )
        texts = {cell: as_displayed(cell) for cell in dict.fromkeys(cells)}
        for cell, text in texts.items():
            if not text or (text[0] == "#" and is_missing(text)):
                self.refuse(column, cell, f"is {text or 'empty'}. Fill it or remove the row")
            if text == UNSAVED:
                self.refuse(column, cell, f"is {text}. Open the file in a spreadsheet and save it")
            if "\n" in cell:
                problem = "runs over several lines. Remove the line break, or close its quotes"
                self.refuse(column, cell, problem)
            if "\ufffd" in cell:
                self.refuse(column, cell, "has lost a letter, which shows as \ufffd. Type it again")
        return list(map(texts.__getitem__, cells))

    def words(self, column: str, check: bool, is_sentence: bool = False) -> list[str]:
        """Texts, none of which may stand for a missing value if `check`."""
        texts = self.texts(column)
        # In a column of signs, such as + and -, a dash is one of them.
        if check and (is_sentence or any(map(str.isalnum, "".join(set(texts))))):
            for text, cell in dict(zip(texts, self.cells(column), strict=True)).items():
                is_number = is_sentence and _NUMBER.fullmatch(text)
                if is_number or is_missing(text, is_sentence=is_sentence):
                    problem = f"is {text!r}, which looks like a missing value. Fill it or remove"
                    self.refuse(column, cell, f"{problem} the row, or set corpus.check_rows=false")
        return texts

    def numbers(self, column: str, may_be_thousands: bool = True) -> list[float]:
        cells = self.cells(column)
        distinct = dict.fromkeys(cells)
        if may_be_thousands and (cell := self._in_doubt(distinct)):
            problem = f"is '{cell}', which could be a decimal or thousands. Write it as {cell}0 or "
            self.refuse(column, cell, problem + re.sub("[.,]", "", cell))
        numbers = {}
        for cell in distinct:
            try:
                numbers[cell] = float(_plain(cell))
            except ValueError:
                numbers[cell] = math.nan
            if not math.isfinite(numbers[cell]):
                self.refuse(column, cell, f"is {cell or 'empty'}. Make it a finite number")
        return list(map(numbers.__getitem__, cells))

    def other_columns(self, used: Collection[str]) -> dict[str, list[Any]]:
        """By title. Numbers become numbers, TRUE and FALSE booleans, and an empty cell None."""
        columns: dict[str, list[Any]] = {}
        for place, (title, name) in enumerate(zip(self.titles, self.header, strict=True)):
            if title and name not in used:
                while title in columns:
                    title += "_"
                columns[title] = self._other_column(place)
        return columns

    def _other_column(self, place: int) -> list[Any]:
        if self.frame is not None:
            own = self.frame.iloc[:, place]
            if pd.api.types.infer_dtype(own) not in ("mixed", "mixed-integer"):
                return list(own.astype(object).where(own.notna(), None))
        cells = self.columns[place]
        distinct = set(cells) - {"", UNSAVED}
        values = None if place in self.quoted else self._values(distinct)
        values = {cell: as_displayed(cell) for cell in distinct} if values is None else values
        return list(map(values.get, cells))

    def _values(self, cells: Collection[str]) -> dict[str, Any] | None:
        values: dict[str, Any] = {}
        for cell in cells:
            # Elsewhere "1,2" may be a list.
            plain = _plain(cell) if self.decimal_mark == "," or "," not in cell else cell
            if _NUMBER.fullmatch(plain):
                values[cell] = int(plain) if plain.lstrip("+-").isdigit() else float(plain)
            elif cell.lower() in _TRUTH:
                values[cell] = _TRUTH[cell.lower()]
            elif not is_missing(cell, is_sentence=False):
                return None
        if not values:
            return {} if set(cells) <= {"NA"} else None
        is_truth = {type(value) is bool for value in values.values()}
        # Labels such as 1.1 and 1.10 must stay apart.
        is_number = is_truth == {False} and len(set(values.values())) == len(values)
        return values if is_truth == {True} or (is_number and not self._in_doubt(values)) else None

    def _in_doubt(self, cells: Collection[str]) -> str | None:
        """A number such as 1,250, if nothing in its column shows that the mark is a decimal one."""
        marked = {mark: [cell for cell in cells if mark in cell] for mark in ".,"}
        decimal = [mark for mark in marked if not all(map(_THOUSANDS.fullmatch, marked[mark]))]
        others = (marked[mark] for mark in marked if mark not in (decimal or [self.decimal_mark]))
        return next((cell for some in others for cell in some), None)


def _plain(number: str) -> str:
    return number.replace(",", ".").replace("\N{MINUS SIGN}", "-")


@lru_cache(1 << 12)
def column_name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", as_displayed(cell).lower())


class Header:
    """Finds a header among rows. `renamed` gives the file's own title for a column."""

    def __init__(self, required: Required, renamed: Mapping[str, str] | None) -> None:
        self._required = required
        self._names = {column_name(old): column_name(new) for new, old in (renamed or {}).items()}
        self._wanted = self._missing = list(required([]))

    def names_of(self, titles: Iterable[str]) -> list[str]:
        names = list(map(column_name, titles))
        # A column gives way to the one that has been given its name.
        taken = {new for old, new in self._names.items() if old in names}
        return [self._names.get(n, f"file_{n}" if n in taken else n) for n in names]

    def accepts(self, titles: Sequence[str], source: object) -> bool:
        names = self.names_of(titles)
        wanted = list(self._required(names))
        missing = [column for column in wanted if column not in names]
        if len(wanted) - len(missing) > len(self._wanted) - len(self._missing):
            self._wanted, self._missing = wanted, missing
        if missing:
            return False
        if twice := [column for column in wanted if names.count(column) > 1]:
            raise UserError(f"{source} has two columns named {twice[0]}. Rename or remove one.")
        if sum(map(bool, names)) > MAX_COLUMNS:
            raise UserError(f"{source} has more than {MAX_COLUMNS} columns. Remove some.")
        return True

    def complaint(self, source: object, option: str | None = None) -> UserError:
        titles = {new: old for old, new in self._names.items()}
        missing, wanted = (
            ", ".join(titles.get(c, c) for c in cs) for cs in (self._missing, self._wanted)
        )
        remedy = f"Give it a header with {wanted}" + f", or name yours in {option}" * bool(option)
        return UserError(f"{source} has no column {missing}. {remedy}.")

    def table(self, name: str, titles: Sequence[str], rows: Iterable[_Row], **form: Any) -> Table:
        """Leaves out blank rows, and the header where two files have been joined."""
        names = self.names_of(titles)
        last = max(place for place, title in enumerate(titles) if title)
        title = column_name(titles[last])
        data = [
            (number, *cells)
            for number, cells in rows
            if any(cells)
            and not (column_name(cells[last]) == title and self.names_of(cells) == names)
        ]
        numbers, *columns = zip(*data, strict=True) if data else [()] * (len(titles) + 1)
        return Table(name, list(map(as_displayed, titles)), names, numbers, columns, **form)


def open_table(
    path: Path | pd.DataFrame,
    *kinds: Required,
    renamed: Mapping[str, str] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    options: str | None = None,
    most_rows: Callable[[list[str]], int] = lambda _: MAX_ROWS,
) -> Table:
    """The first of these `kinds` that has a header.

    `options` is what comes before "encoding" and "sheet" where this file's user can set them.
    """
    if isinstance(path, pd.DataFrame):
        return _from_frame("The table", path, Header(kinds[-1], renamed))
    if path.suffix.lower() == ".parquet":
        try:
            frame = pd.read_parquet(path)
        except (OSError, ValueError) as error:
            raise UserError(f"Cannot read {path}: {gist(error)}. Check the file.") from error
        return _from_frame(path, frame, Header(kinds[-1], renamed))
    is_workbook = path.suffix.lower() in _WORKBOOKS
    sheets = _read_sheets(path, sheet) if is_workbook else {}
    lines = [] if is_workbook else _read_lines(path, encoding, options and f"{options}encoding")
    for required in kinds:
        header = Header(required, renamed)
        tables = [*_sheets(path, sheets, header), *_delimited(path, lines, header, most_rows)]
        if len(tables) > 1:
            remedy = f"Name one as {options}sheet" if options else "Keep only one"
            raise UserError(f"{path} has several sheets with such columns. {remedy}.")
        if tables:
            return tables[0]
    raise header.complaint(path, options and f"{options}column{'s' * (options != '--')}")


class _FrameCells(Sequence[str]):
    """A column as a file would hold it, so that the same checks apply. Most are never needed."""

    def __init__(self, column: pd.Series) -> None:
        self._column = column

    @cached_property
    def _cells(self) -> list[str]:
        texts = map(str, self._column.astype(object).where(self._column.notna(), "").tolist())
        is_float = self._column.dtype.kind == "f"
        return [text.removesuffix(".0") for text in texts] if is_float else list(texts)

    def __len__(self) -> int:
        return len(self._column)

    def __getitem__(self, row: Any) -> Any:
        return self._cells[row]

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)


def _from_frame(name: object, frame: pd.DataFrame, header: Header) -> Table:
    frame = frame.reset_index(drop=not any(frame.index.names) or frame.index.name in frame)
    if not header.accepts(titles := list(map(str, frame.columns)), name):
        raise header.complaint(name)
    numbers, cells = range(1, len(frame) + 1), [_FrameCells(each) for _, each in frame.items()]
    return Table(f"{name}, row", titles, header.names_of(titles), numbers, cells, frame=frame)


def _read_sheets(path: Path, wanted: str | None) -> dict[str, Sheet]:
    content = read_bytes(path)
    try:
        sheets = _WORKBOOKS[path.suffix.lower()](content)
    except Exception as error:  # a damaged file can fail anywhere in the zip and XML parsers
        raise UserError(
            f"Cannot read {path} as a workbook: {gist(error)}. Save it again."
        ) from error
    if wanted and wanted not in sheets:
        raise UserError(f"{path} has no sheet {wanted}. It has {', '.join(sheets)}.")
    return {wanted: sheets[wanted]} if wanted else sheets


def _sheets(path: Path, sheets: Mapping[str, Sheet], header: Header) -> Iterator[Table]:
    for name, sheet in sheets.items():
        for top in range(1, _ROWS_SEARCHED_FOR_HEADER + 1):
            columns = sorted(sheet.get(top, ()))
            if header.accepts(titles := [sheet[top][column] for column in columns], path):
                below = (number for number in sorted(sheet) if number > top)
                rows = ((n, [sheet[n].get(column, "") for column in columns]) for n in below)
                yield header.table(f"{path}, sheet {name}, row", titles, rows)
                break


def _read_lines(path: Path, encoding: str | None, option: str | None) -> list[str]:
    content = read_bytes(path)
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UserError(f"{path} is a workbook. End its name with .xlsx, .xls or .ods, as it is.")
    if (content.count(b"\n") or content.count(b"\r")) > MAX_ROWS + _ROWS_SEARCHED_FOR_HEADER:
        raise UserError(f"{path} has more than {MAX_ROWS:,} rows. Split it.")
    del content
    return io.StringIO(read_text(path, encoding, option), newline=None).readlines()


def _delimited(
    path: Path, lines: list[str], header: Header, most_rows: Callable[[list[str]], int]
) -> Iterator[Table]:
    for start, line in enumerate(lines[:_ROWS_SEARCHED_FOR_HEADER], 1):
        for delimiter in _DELIMITERS:
            head = line[: csv.field_size_limit()]
            titles = next(csv.reader([head], delimiter=delimiter, skipinitialspace=True))
            if header.accepts(titles, path):
                limit = most_rows(header.names_of(titles))
                if sum(bool(each.strip(f"{delimiter} \n")) for each in lines[start:]) > limit:
                    raise UserError(f"{path} has more than {limit:,} rows. Split it.")
                yield header.table(
                    f"{path}, line",
                    titles,
                    _parsed(path, lines, start, delimiter, len(titles)),
                    decimal_mark="," if delimiter == ";" else ".",
                    quoted=_quoted("".join(lines[start : start + 1])) if delimiter == "," else (),
                )
                return


def _quoted(line: str) -> set[int]:
    """R and `ife` put all text in quotes, and so show that a label such as "12" is text."""
    cells = re.findall(r'(?:^|,)((?:"[^"]*")+|[^,\n]*)', line)
    has_bare_number = any(map(_NUMBER.fullmatch, cells))
    return {place for place, cell in enumerate(cells) if has_bare_number and cell[:1] == '"'}


def _parsed(path: Path, lines: list[str], start: int, delimiter: str, width: int) -> Iterator[_Row]:
    padding = re.compile(rf'(?<!")" +(?={re.escape(delimiter)}|$)')  # after a closing quote
    body = (padding.sub('"', line) if '" ' in line else line for line in islice(lines, start, None))
    rows = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    line, strip = start + 1, cache(str.strip)  # equal cells then share their memory
    first_wide_line, some_row_fits = None, False
    try:
        for row in rows:
            cells = list(map(strip, row))
            if any(cells) and len(cells) > width:
                first_wide_line = first_wide_line or line
            elif any(cells):
                some_row_fits = True
            # An empty surplus cell is harmless only if every row ends with one.
            if first_wide_line and (some_row_fits or any(cells[width:])):
                raise UserError(
                    f"{path}, line {first_wide_line}: more cells than the header has columns. "
                    f"Put quotes round text that contains {delimiter!r}."
                )
            yield line, cells if len(cells) == width else (cells + [""] * width)[:width]
            line = start + 1 + rows.line_num
    except csv.Error as error:
        raise UserError(
            f"{path}, line {line}: the quotes do not pair up. Put a cell that contains quotes "
            "inside quotes, and double those within it."
        ) from error
