"""The difference between two runs' slopes, by a jackknife over verbs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from ife.analysis.checks import FEWEST_VERBS
from ife.analysis.fitting import Numbers, slopes, t_test


def slope_differences(
    runs: Sequence[pd.DataFrame], column: str, baselines: Sequence[int]
) -> pd.DataFrame:
    """Each run's slope less each baseline's. `runs` are tables like groups.csv.

    A verb is left out of both runs at once, so whatever they share cancels. A run that lacks the
    column, or enough verbs, has no rows.
    """
    usable = {
        number: groups
        for number, groups in enumerate(runs)
        if {column, "bias"} <= set(groups) and groups["bias"].nunique() >= FEWEST_VERBS
    }
    chosen = [number for number in baselines if number in usable]
    pairs = pd.MultiIndex.from_product([list(usable), chosen], names=["run", "baseline"])
    if not chosen:
        return pairs.to_frame(index=False)
    slope = pd.Series({n: float(_slopes_over(g, column, slice(None))) for n, g in usable.items()})
    verbs = pd.Series({number: len(groups) for number, groups in usable.items()})
    influence = pd.DataFrame({n: _influence(g, column) for n, g in usable.items()}).fillna(0).T

    difference = np.subtract.outer(slope.to_numpy(), slope[chosen].to_numpy()).ravel()
    se = cdist(influence, influence.loc[chosen]).ravel()
    freedom = np.minimum.outer(verbs.to_numpy(), verbs[chosen].to_numpy()).ravel() - 2
    table = pairs.to_frame(index=False).assign(
        difference=difference, **t_test(difference, se, freedom)
    )
    return table[table["run"] != table["baseline"]]


def _slopes_over(groups: pd.DataFrame, column: str, rows: Any) -> Numbers:
    is_controlled = "answer_tokens" in groups and column.startswith("adjusted")
    names = ["bias", column, *(["answer_tokens"] if is_controlled else [])]
    return slopes(*(groups[name].to_numpy(float)[rows] for name in names))


def _influence(groups: pd.DataFrame, column: str) -> pd.Series:
    """By verb, scaled so that the squares sum to the slope's jackknife variance."""
    count = len(groups)
    kept = (np.arange(count)[:, None] + np.arange(1, count)) % count
    without = _slopes_over(groups, column, kept)
    return pd.Series((without - without.mean()) * np.sqrt(1 - 1 / count), index=groups["group"])
