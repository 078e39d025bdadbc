"""Verb biases from outside the model: a user's norms, or the judgements in DAIS."""

from pathlib import Path

import pandas as pd

from ife.corpus.files.design import find_design
from ife.corpus.files.layouts import DAIS
from ife.corpus.files.table_file import open_table
from ife.corpus.files.written_twins import TwinMaker
from ife.records import UserError
from ife.text_file import group_name

_PREFERENCE = "behavdopreference"


def read_norms(path: Path, measured: str) -> pd.DataFrame:
    """By verb: its `bias` towards the `measured` structure, and the file's other columns.

    A column is left out if it has several values for one verb.
    """
    table = open_table(
        path.expanduser(),
        lambda header: [*DAIS.columns, _PREFERENCE] if _PREFERENCE in header else ["verb", "bias"],
    )
    if _PREFERENCE in table.header:
        if measured.upper() not in ("PD", "PO", "PP"):
            raise UserError(f"{path} rates datives, and this corpus measures {measured}.")
        design = find_design(table, DAIS, None, [], check=False)
        pairs = TwinMaker(table, DAIS, verbatim=True, check_rows=False).read(design, 1)
        verbs = [twins.group for twins in pairs]
        # It rates the double object, from 0 to 100, for each of a verb's sentence pairs.
        biases = 1 - pd.Series(table.numbers(_PREFERENCE), verbs).groupby(level=0).mean() / 100
    else:
        verbs = list(map(group_name, table.texts("verb")))
        known: dict[str, float] = {}
        for row, (verb, bias) in enumerate(zip(verbs, table.numbers("bias"), strict=True)):
            if known.setdefault(verb, bias) != bias:
                raise UserError(f"{table.place(row)}: '{verb}' already has another bias. Keep one.")
        biases = pd.Series(known, dtype=float)
    used = ["verb", "bias", _PREFERENCE, *DAIS.columns]
    others = pd.DataFrame(table.other_columns(used), verbs).groupby(level=0)
    constant = others.first().loc[:, others.nunique().max() <= 1]
    return biases.to_frame("bias").join(constant).rename_axis("verb")
