"""The trial-level test: does a prime push harder the more surprising its structure was?"""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import OLS

from ife.records import SCORING_TOLERANCE


@dataclass(frozen=True)
class Regression:
    coefficient: float
    se: float
    ci_low: float
    ci_high: float
    p: float
    n: int
    prime_groups: int
    targets: int


def regress(
    shift: pd.Series, surprisal: pd.Series, prime_group: pd.Series, target: pd.Series
) -> Regression | None:
    """With a fixed effect for each target, and errors clustered by prime group and by target."""
    y, x = (v - v.groupby(target).transform("mean") for v in (shift, surprisal))
    clusters = np.column_stack([pd.factorize(prime_group)[0], pd.factorize(target)[0]])
    groups, targets = map(int, clusters.max(axis=0) + 1)
    if min(groups, targets) < 3 or min(np.ptp(x), np.ptp(y)) < SCORING_TOLERANCE:
        return None
    model = OLS(y.to_numpy(), x.to_numpy())
    with warnings.catch_warnings(action="ignore"):
        fit = model.fit(cov_type="cluster", cov_kwds={"groups": clusters}, use_t=True)
        if not fit.bse[0] > 0:  # a two-way variance can come out negative
            return None
    low, high = fit.conf_int()[0]
    estimates = map(float, (fit.params[0], fit.bse[0], low, high, fit.pvalues[0]))
    coefficient, se, low, high, p = estimates
    return Regression(coefficient, se, low, high, p, len(y), groups, targets)
