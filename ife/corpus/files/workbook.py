"""Reads a workbook's cells as text. The cost follows the filled cells, wherever they lie."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterable
from typing import Any

lazy import openpyxl
lazy from python_calamine import CalamineWorkbook

type Sheet = dict[int, dict[int, str]]
"""The filled cells, by row and then column. Both count from 1."""

UNSAVED = "a formula with no saved value"

_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
# A formula, merged cells, a cell beyond column Z or row 99,999, or a number format.
_NOT_PLAIN = {
    "xl/worksheets/": re.compile(rb'<(\w+:)?(f[ >/]|mergeCell )| r="([A-Z]{2}|[A-Z]?\d{6})'),
    "xl/styles": re.compile(rb'numFmtId="(?!0"|49")'),
}


class Formatted(str):
    """A number or a date that the spreadsheet may show otherwise, such as 0.5 shown as 50%."""


def read_xlsx(content: bytes) -> dict[str, Sheet]:
    """Calamine is ten times faster, but knows no formats and fills every gap with empty cells."""
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        found = [
            pattern.search(book.read(name))
            for start, pattern in _NOT_PLAIN.items()
            for name in book.namelist()
            if name.startswith(start)
        ]
    if len(found) > 1 and not any(found):
        return read_plain(content, "General")

    def load(data_only: bool) -> list[Any]:
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=data_only)
        return list(book.worksheets)

    sheets: dict[str, Sheet] = {}
    with warnings.catch_warnings(action="ignore"):  # about styles and extensions that it drops
        for place, source in enumerate(load(data_only=True)):
            with source._get_source() as file:  # a streamed sheet does not list its merged cells
                xml = file.read()
            sheet = sheets[source.title] = {}
            if re.search(rb"[<:]f[ >]", xml):
                for cell in _cells(load(data_only=False)[place]):
                    if cell.data_type == "f":
                        sheet.setdefault(cell.row, {})[cell.column] = UNSAVED
            for cell in _cells(source):
                if cell.value is not None or cell.data_type == "str":
                    text = _text(cell.value, cell.number_format)
                    sheet.setdefault(cell.row, {})[cell.column] = text
            for area in _MERGED.findall(xml):
                column, top, _, bottom = openpyxl.utils.range_boundaries(area.decode())
                for row in filter(None, map(sheet.get, range(top + 1, bottom + 1))):
                    row[column] = sheet.get(top, {}).get(column, "")
    return sheets


def read_plain(content: bytes, number_format: str = "0") -> dict[str, Sheet]:
    """Where the formats are unknown, as in xls and ods, only a whole number passes for text."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets: dict[str, Sheet] = {}
    for name in book.sheet_names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows: Any = sheet.to_python(False, preserve_errors=True)
        texts = (
            [_text(getattr(cell, "value", cell), number_format) for cell in row] for row in rows
        )
        sheets[name] = {number: dict(enumerate(row, 1)) for number, row in enumerate(texts, 1)}
    return sheets


def _cells(sheet: Any) -> Iterable[Any]:
    sheet.reset_dimensions()  # or every row would be as wide as the widest
    return (cell for row in sheet.rows for cell in row if hasattr(cell, "row"))


def _text(value: Any, number_format: str) -> str:
    if value is None or isinstance(value, str):
        return (value or "").strip()
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    plain_formats = {int: ("General", "@", "0"), float: ("General", "@")}.get(type(value), ())
    # The general format shows no more than 11 characters.
    is_as_shown = number_format in plain_formats and len(str(value)) <= 11
    return str(value) if is_as_shown else Formatted(value)
