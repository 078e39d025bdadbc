"""The columns that `controlled`, `net` and `alone` hold fixed."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches

import numpy as np
import pandas as pd

from ife.analysis.fitting import Numbers
from ife.analysis.statistics import Crossing
from ife.records import UserError

PREPOSITION = "prime_preposition"
_MOST_LEVELS = 100
_MOST_PREPOSITIONS = 8


def control_table(
    trials: pd.DataFrame,
    structures: Sequence[str],
    norms: pd.DataFrame | None,
    names: Sequence[str] | None,
    noun: str = "control",
) -> pd.DataFrame:
    """A column for each control and a row for each trial. With no `names`, the default ones."""
    if PREPOSITION in trials:  # a table may leave it empty where the sentence has none
        given = trials[PREPOSITION].where(trials[PREPOSITION] != "")
        trials = trials.assign(**{PREPOSITION: given.groupby(trials["item"]).transform("first")})
    elif len(structures) == 2 and (names is None or PREPOSITION in names):
        trials = trials.assign(**_prepositions(trials, structures))
    if names is None:
        default = trials.filter([PREPOSITION if len(structures) == 2 else "prime_answer_tokens"])
        return default.loc[:, default.nunique() > 1].fillna("none")
    table = trials[[]]
    for name in names:
        if name in trials:
            table[name] = trials[name]
        elif norms is not None and name in norms:
            table[name] = norms[name].reindex(trials["prime_group"]).to_numpy()
        else:
            known = list(map(str, [*trials, *(() if norms is None else norms)]))
            (nearest,) = get_close_matches(name, known, n=1, cutoff=0)
            raise UserError(
                f"The {noun} '{name}' is no column of the trials or the norms. "
                f"The nearest is '{nearest}'."
            )
    return table


def _prepositions(trials: pd.DataFrame, structures: Sequence[str]) -> dict[str, pd.Series]:
    """The one word that a prime has and its twin lacks, if the corpus has just a few such words."""
    first = trials.drop_duplicates(["item", "prime_structure"]).set_index("item")
    twins = pd.concat([first["prime"][first["prime_structure"] == s] for s in structures], axis=1)
    rows = list(zip(*twins.astype(str).T.to_numpy(), strict=True))
    words = {row: _extra_word(*row) for row in set(rows)}
    if not 0 < len(set(words.values()) - {""}) <= _MOST_PREPOSITIONS:
        return {}
    return {PREPOSITION: trials["item"].map(pd.Series(map(words.get, rows), twins.index))}


def _extra_word(*twins: str) -> str:
    shorter, longer = sorted((re.findall(r"\w+", each.casefold()) for each in twins), key=len)
    extra = Counter(longer)
    extra.subtract(shorter)
    words = [word for word, count in extra.items() if count > 0]
    return str(words[0]) if len(words) == len(longer) - len(shorter) == 1 else ""


def as_numbers(table: pd.DataFrame, pairs: pd.DataFrame) -> Numbers:
    """For these pairs: each number in standard deviations, and each category as indicators."""
    columns = [np.empty((len(pairs), 0))]
    for name, values in table.iloc[pairs["trial"]].infer_objects().items():
        with suppress(ValueError, TypeError):  # a column with both 0.5 and 0.50 is read as text
            values = pd.to_numeric(values)
        is_number = pd.api.types.is_numeric_dtype(values)
        if (lacking := (values.isna() | values.isin([np.inf, -np.inf])).to_numpy()).any():
            first = pairs[lacking].iloc[0]
            raise UserError(
                f"The control '{name}' has no value for item {first['item']}, whose prime group is "
                f"'{first['prime_group']}'. Fill it in, or leave such items out with --where."
            )
        if is_number:
            numbers = values.to_numpy(float)
            columns.append((numbers - numbers.mean()) / (numbers.std() or 1))
        elif (levels := values.nunique()) > _MOST_LEVELS:
            raise UserError(
                f"The control '{name}' is text with {levels:,} different values, and the limit is "
                f"{_MOST_LEVELS}. Make it a number, or merge its values."
            )
        else:
            columns.append(pd.get_dummies(values.to_numpy(str)).to_numpy(float))
    return np.column_stack(columns)


def idle_controls(table: pd.DataFrame, pairs: pd.DataFrame) -> list[str]:
    """Those that are constant, or follow from the targets and the controls before them."""
    crossing, idle, rank = Crossing(pairs), [], 0
    for count, name in enumerate(table, 1):
        of_verbs, within = crossing.split(as_numbers(table.iloc[:, :count], pairs))
        varying = of_verbs[crossing.verb] + within
        before, rank = rank, np.linalg.matrix_rank(varying.T @ varying / len(pairs), tol=1e-9)
        idle += [name] * int(rank == before)
    return idle
