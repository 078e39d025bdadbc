"""Second opinions on a slope: a bootstrap, a permutation test and a regression over trials."""

import numpy as np
import pandas as pd
from scipy import stats

from ife.analysis.fitting import Numbers, apart_from, slopes, t_test
from ife.records import SCORING_TOLERANCE

RESAMPLES = 4999
FEWEST_VERBS = 6
"""With fewer, too many resamples hold only one or two verbs."""

_DRAWS_OF_PRIMES = 2_000_000  # bounds the time on a corpus with very many primes
_FEWEST_REDRAWS = 20


def resample(
    bias: pd.Series, values: pd.Series, primes: pd.DataFrame, seed: int, held: Numbers | None = None
) -> dict[str, float]:
    """`primes` comes from `prime_residuals`, and `held` is a control with a value for each verb."""
    rng = np.random.default_rng(seed)
    x, y = bias.to_numpy(), values[bias.index].to_numpy()
    redraws = int(np.clip(_DRAWS_OF_PRIMES // len(primes), _FEWEST_REDRAWS, RESAMPLES))
    sums, counts = (primes[name].to_numpy() for name in ("sum", "size"))
    noise = np.empty((len(x), redraws))  # how far a verb's value moves with other primes
    for verb, rows in enumerate(map(primes.groupby("prime_group").indices.get, bias.index)):
        again = rows[rng.integers(len(rows), size=(redraws, len(rows)))]
        noise[verb] = sums[again].sum(axis=1) / counts[again].sum(axis=1)

    verbs = rng.integers(len(x), size=(RESAMPLES, len(x)))
    drawn = y[verbs] + noise[verbs, rng.integers(redraws, size=verbs.shape)]
    found = slopes(x[verbs], drawn, None if held is None else held[verbs])
    # Plain percentiles are too narrow for so few verbs, as a normal interval would be.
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
    bootstrap = {"se": np.nanstd(found, ddof=1), "ci_low": low, "ci_high": high}
    return {f"bootstrap_{k}": v for k, v in bootstrap.items()} | {"permutation_p": test.pvalue}


def _studentized_slopes(x: Numbers, y: Numbers) -> Numbers:
    """Over a robust error, or the test would be too ready where extreme verbs are noisier."""
    slope = slopes(x, y)
    error = np.sqrt(((x * (y - slope[..., None] * x)) ** 2).sum(axis=-1))
    ratio: Numbers = slope / error.clip(min=1e-15)
    return ratio


def regress(pairs: pd.DataFrame) -> dict[str, float] | None:
    """Shift on surprisal, with target effects, and errors clustered by verb and by target."""
    verb, target = (pd.factorize(pairs[name])[0] for name in ("prime_group", "target_id"))
    both = pairs[["shift", "surprisal"]]
    y, x = (both - both.groupby(target).transform("mean")).to_numpy().T
    counts = {"n": len(y), "prime_groups": verb.max() + 1, "targets": target.max() + 1}
    if min(counts.values()) < 3 or not np.min([np.ptp(x), np.ptp(y)]) > SCORING_TOLERANCE:
        return None
    coefficient = x @ y / (x @ x)
    influence = x * (y - coefficient * x) / (x @ x)
    cells = pd.factorize(verb * len(y) + target)[0]
    sums = (np.bincount(cluster, influence) for cluster in (verb, target, cells))
    variance = np.dot([1, 1, -1], [len(each) * each.var(ddof=1) for each in sums])
    if not variance > 0:  # a two-way variance can come out negative
        return None
    freedom = min(counts.values()) - 1
    return {"coefficient": coefficient, **t_test(coefficient, np.sqrt(variance), freedom), **counts}
