"""Verb biases from outside the model: a user's norms, or the judgements in DAIS."""

from collections import defaultdict
from pathlib import Path
from statistics import fmean

from ife.corpus.files.layouts import DAIS
from ife.corpus.files.table_file import Row, Table, open_table
from ife.corpus.files.written_twins import TwinMaker, group_name
from ife.records import UserError

_PREFERENCE = "behavdopreference"


def read_norms(path: Path, measured: str) -> dict[str, float]:
    """Each verb's leaning towards the `measured` structure."""
    table = open_table(
        path.expanduser(),
        lambda header: [*DAIS.columns, _PREFERENCE] if _PREFERENCE in header else ["verb", "bias"],
    )
    if _PREFERENCE in table.header:
        if measured.upper() not in ("PD", "PO", "PP"):
            raise UserError(f"{path} rates datives, and this corpus measures {measured}.")
        return _from_dais(table)
    norms: dict[str, float] = {}
    for row in table.rows:
        verb, bias = group_name(table.cells(row, ["verb"])[0]), _number(table, row, "bias")
        if norms.setdefault(verb, bias) != bias:
            raise UserError(f"{table.place(row)}: '{verb}' already has another bias. Keep one.")
    return norms


def _from_dais(table: Table) -> dict[str, float]:
    """It rates the double object, from 0 to 100, for each of a verb's sentence pairs."""
    maker, ratings = TwinMaker(table, DAIS, verbatim=True), defaultdict(list)
    for row in table.rows:
        ratings[maker.from_row(row, DAIS.sides[0]).group].append(_number(table, row, _PREFERENCE))
    return {verb: 1 - fmean(values) / 100 for verb, values in ratings.items()}


def _number(table: Table, row: Row, column: str) -> float:
    (cell,) = table.cells(row, [column])
    # Here a comma can only be a decimal one, whatever divides the cells.
    if (number := table.number(cell.replace(",", "."))) is None:
        raise UserError(f"{table.place(row)}: {column} is '{cell}'. Make it a number such as 0.35.")
    return float(number)
