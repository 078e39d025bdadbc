"""Uncertainty of a slope over verbs that does not rest on equal, normal errors."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from ife.analysis.fitting import Numbers, apart_from, slopes

RESAMPLES = 4999
FEWEST_VERBS = 6
"""With fewer, too many resamples hold only one or two verbs."""

_DRAWS_OF_PRIMES = 2_000_000  # bounds the time on a corpus with very many primes
_FEWEST_REDRAWS = 20


@dataclass(frozen=True)
class Resampled:
    bootstrap_se: float
    bootstrap_ci_low: float
    bootstrap_ci_high: float
    permutation_p: float


def resample(
    bias: pd.Series,
    values: pd.Series,
    primes: pd.DataFrame,
    seed: int,
    control: pd.Series | None = None,
) -> Resampled:
    """`primes` has a row for each prime: its `verb`, and its residuals' `sum` and `count`."""
    rng = np.random.default_rng(seed)
    x, y = bias.to_numpy(), values[bias.index].to_numpy()
    held = None if control is None else control[bias.index].to_numpy(float)
    redraws = int(np.clip(_DRAWS_OF_PRIMES // len(primes), _FEWEST_REDRAWS, RESAMPLES))
    by_verb = dict(list(primes.groupby("verb")))
    noise = np.array([_redrawn_means(by_verb[verb], redraws, rng) for verb in bias.index])

    verbs = rng.integers(len(x), size=(RESAMPLES, len(x)))
    drawn = y[verbs] + noise[verbs, rng.integers(redraws, size=verbs.shape)]
    found = slopes(x[verbs], drawn, None if held is None else held[verbs])
    # Plain percentiles are too narrow for so few verbs, as z is beside t.
    freedom = len(x) - 2
    tail = stats.norm.cdf(stats.t.ppf(0.025, freedom) * np.sqrt(len(x) / freedom))
    low, high = np.nanquantile(found, [tail, 1 - tail])
    test = stats.permutation_test(
        (apart_from(held, y),),
        lambda shuffled, axis: _studentized_slopes(apart_from(held, x), shuffled),
        permutation_type="pairings",
        vectorized=True,
        n_resamples=RESAMPLES,
        random_state=rng,
    )
    return Resampled(float(np.nanstd(found, ddof=1)), float(low), float(high), float(test.pvalue))


def _studentized_slopes(x: Numbers, y: Numbers) -> Numbers:
    """Over a robust error, or the test would be too ready where extreme verbs are noisier."""
    slope = slopes(x, y)
    error = np.sqrt(((x * (y - slope[..., None] * x)) ** 2).sum(axis=-1))
    ratio: Numbers = slope / error.clip(min=1e-15)
    return ratio


def _redrawn_means(primes: pd.DataFrame, redraws: int, rng: np.random.Generator) -> Numbers:
    """How far a verb's value moves when its primes are drawn again."""
    drawn = rng.integers(len(primes), size=(redraws, len(primes)))
    sums, counts = (primes[name].to_numpy()[drawn].sum(axis=1) for name in ("sum", "count"))
    means: Numbers = sums / counts
    return means
