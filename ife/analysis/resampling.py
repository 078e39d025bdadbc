"""Uncertainty of a slope over verbs that does not rest on equal, normal errors."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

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


def slopes(x: NDArray[np.float64], y: NDArray[np.float64]) -> NDArray[np.float64]:
    """Least squares along the last axis. NaN where x does not vary."""
    centred = x - x.mean(axis=-1, keepdims=True)
    spread = np.where(np.ptp(x, axis=-1) > 0, (centred**2).sum(axis=-1), np.nan)
    result: NDArray[np.float64] = (centred * y).sum(axis=-1) / spread
    return result


def resample(bias: pd.Series, values: pd.Series, primes: pd.DataFrame, seed: int) -> Resampled:
    """`primes` has a row for each prime: its `verb`, and its residuals' `sum` and `count`."""
    rng = np.random.default_rng(seed)
    x, y = bias.to_numpy(), values[bias.index].to_numpy()
    redraws = int(np.clip(_DRAWS_OF_PRIMES // len(primes), _FEWEST_REDRAWS, RESAMPLES))
    by_verb = dict(list(primes.groupby("verb")))
    noise = np.array([_redrawn_means(by_verb[verb], redraws, rng) for verb in bias.index])

    verbs = rng.integers(len(x), size=(RESAMPLES, len(x)))
    found = slopes(x[verbs], y[verbs] + noise[verbs, rng.integers(redraws, size=verbs.shape)])
    low, high = np.nanquantile(found, [0.025, 0.975])
    test = stats.permutation_test(
        (y,),
        lambda shuffled, axis: slopes(x, shuffled),
        permutation_type="pairings",
        vectorized=True,
        n_resamples=RESAMPLES,
        random_state=rng,
    )
    return Resampled(float(np.nanstd(found, ddof=1)), float(low), float(high), float(test.pvalue))


def _redrawn_means(
    primes: pd.DataFrame, redraws: int, rng: np.random.Generator
) -> NDArray[np.float64]:
    """How far a verb's value moves when its primes are drawn again."""
    drawn = rng.integers(len(primes), size=(redraws, len(primes)))
    sums, counts = (primes[name].to_numpy()[drawn].sum(axis=1) for name in ("sum", "count"))
    means: NDArray[np.float64] = sums / counts
    return means
