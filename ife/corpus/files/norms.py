"""Verb biases from outside the model: a user's norms, or the judgements in DAIS."""

from collections import defaultdict
from pathlib import Path
from statistics import fmean

from ife.corpus.files.layouts import DAIS
from ife.corpus.files.table_file import Table, open_table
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
    verbs = map(group_name, table.texts("verb"))
    for row, (verb, bias) in enumerate(zip(verbs, table.numbers("bias"), strict=True)):
        if norms.setdefault(verb, bias) != bias:
            raise UserError(f"{table.place(row)}: '{verb}' already has another bias. Keep one.")
    return norms


def _from_dais(table: Table) -> dict[str, float]:
    """It rates the double object, from 0 to 100, for each of a verb's sentence pairs."""
    pairs = TwinMaker(table, DAIS, verbatim=True, check_rows=False).from_rows(DAIS.sides[0])
    ratings = defaultdict(list)
    for twins, rating in zip(pairs, table.numbers(_PREFERENCE), strict=True):
        ratings[twins.group].append(rating)
    return {verb: 1 - fmean(values) / 100 for verb, values in ratings.items()}
