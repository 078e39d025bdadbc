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

    body = islice(lines, header_index + 1, None)
    rows = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = header_index + 2
    first_wide_line, some_row_fits = None, False
    try:
        for row in rows:
            cells = [cell.strip() for cell in row]
            wanted = [cells[place] if place < len(cells) else "" for place in places]
            if any(cells) and not _repeats_header(wanted, columns):
                if len(cells) > len(header):
                    first_wide_line = first_wide_line or line
                else:
                    some_row_fits = True
                # An empty surplus cell is harmless only if every row ends with one.
                if any(cells[len(header) :]) or (first_wide_line and some_row_fits):
                    raise UserError(
                        f"{path}, line {first_wide_line}: more cells than the header has columns. "
                        f"Put quotes round text that contains {delimiter!r}."
                    )
                yield line, _checked(path, line, columns, wanted)
            line = header_index + 2 + rows.line_num
    except csv.Error as error:
        raise UserError(
            f"{path}, line {line}: the quotes do not pair up. Put a cell that contains quotes "
            "inside quotes, and double those within it."
        ) from error


def _repeats_header(cells: Sequence[str], columns: Sequence[str]) -> bool:
    return all(_column_name(cell) == column for cell, column in zip(cells, columns, strict=True))


def _checked(path: Path, line: int, columns: Sequence[str], cells: Sequence[str]) -> list[str]:
    texts = list(map(as_displayed, cells))
    for column, cell, text in zip(columns, cells, texts, strict=True):
        if not text:
            raise UserError(f"{path}, line {line}: {column} is empty. Fill it or remove the row.")
        if "\n" in cell:
            raise UserError(
                f"{path}, line {line}: {column} runs over several lines. "
                "Remove the line break, or add the missing closing quote."
            )
    return texts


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
