"""Reads a workbook's cells as text. The cost follows the filled cells, wherever they lie."""

import io
import re
import warnings
from collections.abc import Iterable
from typing import Any, TypeAlias

Sheet: TypeAlias = dict[int, dict[int, str]]
"""The filled cells, by row and then column. Both count from 1."""

UNSAVED = "a formula with no saved value"

_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')


class Formatted(str):
    """A number or a date that the spreadsheet may show otherwise, such as 0.5 shown as 50%."""


def read_xlsx(content: bytes) -> dict[str, Sheet]:
    """With openpyxl, since calamine knows no formats and fills every gap with empty cells."""
    import openpyxl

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


def read_xls_or_ods(content: bytes) -> dict[str, Sheet]:
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets: dict[str, Sheet] = {}
    for name in book.sheet_names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows: Any = sheet.to_python(False, preserve_errors=True)
        # Formats are unknown here, so only a whole number passes for text.
        texts = ([_text(getattr(cell, "value", cell), "0") for cell in row] for row in rows)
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
