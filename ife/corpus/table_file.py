"""Reads named columns from a delimited text file, as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from ife.records import UserError
from ife.text_file import as_displayed, read_text

_DELIMITERS = ",;\t|"
_LINES_SEARCHED_FOR_HEADER = 30


def read_rows(path: Path, columns: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Each data row's line number and its cells in `columns`. Other columns are ignored."""
    lines = io.StringIO(read_text(path), newline=None).readlines()
    header_index, delimiter, header = _find_header(path, lines, columns)
    for column in columns:
        if header.count(column) > 1:
            raise UserError(f"{path} has two columns named {column}. Rename or remove one.")
    places = [header.index(column) for column in columns]

    rows = csv.reader(
        islice(lines, header_index + 1, None), delimiter=delimiter, skipinitialspace=True
    )
    line = header_index + 2
    try:
        for row in rows:
            cells = [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                raise UserError(
                    f"{path}, line {line}: more cells than the header has columns. "
                    f"Put quotes round text that contains {delimiter!r}."
                )
            cells += [""] * (len(header) - len(cells))
            wanted = [cells[place] for place in places]
            is_repeated_header = list(map(_column_name, wanted)) == list(columns)
            if any(cells) and not is_repeated_header:
                _check_cells(path, line, columns, wanted)
                yield line, list(map(as_displayed, wanted))
            line = header_index + 2 + rows.line_num
    except csv.Error as error:
        raise UserError(f"{path}, line {line}: {error}. Is a closing quote missing?") from error


def _check_cells(path: Path, line: int, columns: Sequence[str], cells: Sequence[str]) -> None:
    for column, cell in zip(columns, cells, strict=True):
        if not as_displayed(cell):
            raise UserError(f"{path}, line {line}: {column} is empty. Fill it or remove the row.")
        if "\n" in cell:
            raise UserError(
                f"{path}, line {line}: {column} runs over several lines. "
                "Remove the line break, or add the missing closing quote."
            )


def _column_name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", as_displayed(cell).lower())


def _find_header(
    path: Path, lines: Sequence[str], columns: Sequence[str]
) -> tuple[int, str, list[str]]:
    """The first line that names all `columns`, and the delimiter under which it does."""
    fewest_missing = list(columns)
    for index, line in enumerate(lines[:_LINES_SEARCHED_FOR_HEADER]):
        for delimiter in _DELIMITERS:
            start = line[: csv.field_size_limit()]
            cells = next(csv.reader([start], delimiter=delimiter, skipinitialspace=True))
            header = list(map(_column_name, cells))
            missing = [column for column in columns if column not in header]
            if not missing:
                return index, delimiter, header
            fewest_missing = min(fewest_missing, missing, key=len)
    raise UserError(
        f"{path} has no column {', '.join(fewest_missing)}. "
        f"Give it a header with {', '.join(columns)}."
    )
