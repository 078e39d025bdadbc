"""The interval that decides. It takes both the verbs and the sets for samples.

Every estimate here is a weighted sum of the pairs' outcomes, so its error is a weighted sum of
their residuals. Summed by verb and by set, these give two variances. Both hold the noise of the
single cells, where a verb meets a set, so that is subtracted once.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtridf, stdtrit

from ife.analysis.fitting import Estimate, Fit, Numbers, t_test
from ife.analysis.statistics import FEWEST_SEEDS, Crossing
from ife.records import SCORING_TOLERANCE

_ROUNDING = 1e-9
_FEWEST = {"seed": FEWEST_SEEDS, "target": 6, "target_group": 6}
"""How many values a column needs to count as a sample."""


class Unfitted(Exception):
    """The design allows no fit. The message says why, as a clause."""


class Part(NamedTuple):
    variance: Any
    freedom: Any

    @property
    def squared_margin(self) -> Any:
        return stdtrit(self.freedom, 0.975) ** 2 * self.variance


@dataclass(frozen=True)
class Uncertainty:
    by_verb: Part
    by_set: Part
    by_cell: Part
    residual: float
    """The part of the verbs' variance that more sentences for each verb would remove."""
    n_verbs: int
    n_sets: int

    def margin(self, more_verbs: Any = 1, more_sets: Any = 1) -> Any:
        """Half the 95% interval, with that many times the verbs and the sets.

        Each variance has its own t. One t for their sum would be too small just when a few sets
        happen to agree.
        """
        both, cells = more_verbs * more_sets, self.by_cell.variance
        own = self.components
        verbs = own["verbs"] / more_verbs + self.residual / both
        by_verb = Part(verbs, self.by_verb.freedom * more_verbs)
        by_set = Part(own["sets"] / more_sets + cells / both, self.by_set.freedom * more_sets)
        by_cell = Part(cells / both, self.by_cell.freedom * both)
        beyond_cells = np.maximum(by_set.squared_margin - by_cell.squared_margin, 0)
        return np.sqrt(by_verb.squared_margin + beyond_cells)

    @property
    def components(self) -> dict[str, float]:
        """The estimate's variance is the sum of the first three."""
        return {
            "verbs": self.by_verb.variance - self.residual,
            "sets": self.by_set.variance - self.by_cell.variance,
            "residual": self.residual,
            "n_verbs": self.n_verbs,
            "n_sets": self.n_sets,
        }

    def test(self, estimate: float) -> dict[str, Any]:
        """The t test whose interval has this margin."""
        se = np.sqrt(self.by_verb.variance + self.components["sets"])
        return t_test(estimate, se, stdtridf(0.975, self.margin() / se) if se else 1)


def sampled_mean(pairs: pd.DataFrame, values: pd.Series) -> Estimate:
    """The mean over verbs of `values`, which has one for each row of `pairs`, or NaN.

    Where the primes have just one verb, or none is named, each prime counts as one. Targets with
    one verb are alike too, so the widest interval over sets, targets or their verbs counts.
    """
    pairs, y = pairs[values.notna()], values.dropna().to_numpy(float)
    verb = pd.factorize(pairs["prime_group" if pairs["prime_group"].nunique() > 1 else "prime"])[0]
    counts = np.bincount(verb)
    means = np.bincount(verb, y) / counts
    mean, n = float(means.mean()), len(means)
    if n < 2:
        return Estimate(mean, None, None, n)
    weights = 1 / (n * counts[verb])
    by_verb = Part(means.var(ddof=1) / n, n - 1)
    errors = weights * (y - means[verb])
    margin = _widest(pairs, list(_FEWEST), verb, by_verb, errors, weights).margin()
    return Estimate(mean, mean - float(margin), mean + float(margin), n)


def controlled_line(
    pairs: pd.DataFrame, outcome: str, controls: Numbers
) -> tuple[Fit, pd.Series, Uncertainty]:
    """Least squares of the outcome on `bias` and the controls, with the targets' effects removed.

    All verbs weigh the same. `bias_part` is what a pair's own prime adds to its verb's bias.
    Also returns each verb's value, at the controls' mean.
    """
    crossing = Crossing(pairs)
    if not crossing.is_linked:
        raise Unfitted(
            "the prime verbs share too few targets to tell their effects apart, so there is no "
            "adjusted slope. Let each target follow primes of several verbs."
        )
    verb, n = crossing.verb, len(crossing.verbs)
    weight = 1 / np.bincount(verb)[verb]
    columns = np.column_stack([pairs[outcome], pairs["bias_part"], controls])
    of_verbs, within = crossing.split(columns)
    y, bias = of_verbs[verb, 0] + within[:, 0], pairs["bias"].to_numpy(float)

    # An orthonormal basis, so that controls that repeat each other do no harm.
    held = np.column_stack([np.ones(len(y)), (of_verbs[verb] + within)[:, 2:]])
    sizes, directions = np.linalg.eigh((held.T * weight) @ held)
    to_basis = (directions / np.sqrt(sizes.clip(min=_ROUNDING)))[:, sizes > _ROUNDING * n]
    basis = held @ to_basis
    x = bias - basis @ (basis.T @ (weight * bias))
    if np.ptp(x) < SCORING_TOLERANCE * np.ptp(bias):
        raise Unfitted("the controls leave the verbs no difference in bias. Use fewer controls.")
    length = np.sqrt(weight @ x**2)
    basis, slope = np.column_stack([basis, x / length]), weight * x @ y / length**2
    residuals = y - basis @ (basis.T @ (weight * y))

    pull = weight * x / length**2
    errors, pulls = crossing.sum_by_verb(np.column_stack([pull * residuals, pull])).T
    by_verb = _over_verbs(
        errors, pulls, crossing.sum_by_verb(weight[:, None] * basis), crossing.noise
    )
    effects = to_basis @ (basis[:, :-1].T @ (weight * (y - slope * bias)))
    # A set that spreads the verbs' biases more widely flattens the slope, so that counts too.
    noise = within @ [1, -slope, *-effects[1:]]
    weights = crossing.weights_of(pull)
    uncertainty = _widest(pairs, ["seed"], verb, by_verb, weights * noise, np.abs(weights * x))
    if uncertainty.n_sets == 1:
        raise Unfitted("one set or target cannot show how the slope varies. Use several.")

    biases, left = (np.bincount(verb, weight * each) for each in (bias, residuals))
    level, squares = pairs[outcome].mean(), float(left @ left)
    explained = (slope * length) ** 2
    r2 = explained / (explained + squares) if explained + squares > _ROUNDING**2 else 0.0
    intercept = level - slope * biases.mean()
    fit = Fit(slope, intercept, **uncertainty.test(slope), r2=r2, rmse=np.sqrt(squares / n), n=n)
    return fit, pd.Series(intercept + slope * biases + left, crossing.verbs), uncertainty


def _over_verbs(errors: Numbers, pulls: Numbers, basis: Numbers, noise: Numbers) -> Part:
    """A robust variance (HC2), with Bell and McCaffrey's degrees of freedom.

    The line passes close to a verb that pulls hard on it, which hides that verb's error. How much
    it hides depends on whether the verbs are equally noisy or as `noise` says, so this takes the
    worse case. Such a verb may also be the noisiest. The `caution` against that is about the least
    that keeps the coverage in tests/coverage_study.py.
    """
    leverage = (basis**2).sum(axis=1)
    is_fitted = leverage > 1 - _ROUNDING
    if (pulls[is_fitted] ** 2).sum() > _ROUNDING * (pulls @ pulls):
        raise Unfitted(
            "too few verbs are left to show the error. Add verbs, or use fewer controls."
        )
    parts = []
    caution = np.cbrt((1 - leverage.mean()) / np.where(is_fitted, np.inf, 1 - leverage))
    for variances in (np.ones(len(noise)), noise):
        covariance = np.diag(variances) - basis @ (basis.T * variances)
        covariance -= covariance @ basis @ basis.T  # of the verbs' residuals
        scale = variances / np.where(is_fitted, np.inf, covariance.diagonal())
        share = scale * pulls**2
        freedom = (share @ covariance.diagonal()) ** 2 / (share @ covariance**2 @ share)
        parts.append(Part(caution * scale @ errors**2, freedom))
    return max(parts, key=lambda part: part.squared_margin)


def _widest(pairs: pd.DataFrame, others: list[str], *parts: Any) -> Uncertainty:
    """Over the sets, or over one of the `others` in their place."""
    names = [name for name in others if name in pairs and pairs[name].nunique() >= _FEWEST[name]]
    codes = (pd.factorize(pairs[name], use_na_sentinel=False)[0] for name in ("set_id", *names))
    distinct = {each.tobytes(): each for each in codes}  # in the paper's design a set is a target
    found = (_with_sets(pairs, sets, *parts) for sets in distinct.values())
    return max(found, key=Uncertainty.margin)


def _with_sets(
    pairs: pd.DataFrame, sets: Any, verb: Any, by_verb: Part, errors: Numbers, shares: Numbers
) -> Uncertainty:
    """`errors` are the pairs' weighted residuals, and `shares` their shares in the estimate."""
    n = verb.max() + 1
    cell, cells = pd.factorize(sets * n + verb)
    of_cells, share = np.bincount(cell, errors), np.bincount(cell, shares) / shares.sum()
    home = cells // n
    of_sets, set_share = np.bincount(home, of_cells), np.bincount(home, share)
    if set_share.max() > 1 - _ROUNDING:
        return Uncertainty(by_verb, Part(0.0, 1), Part(0.0, 1), 0.0, int(n), 1)
    by_set = Part(of_sets**2 @ (1 / (1 - set_share)), max(1 / (set_share @ set_share) - 1, 1))

    # A cell's own noise is what the other cells of its set do not predict.
    others = set_share[home] - share
    predicted = share * (of_sets[home] - of_cells) / np.where(others > _ROUNDING, others, np.inf)
    shared = of_cells * (of_cells - predicted) @ (1 / (1 - set_share[home]))
    shared = np.clip(shared, 0, min(by_verb.variance, by_set.variance))
    by_cell = Part(shared, max(1 / (share @ share) - 1, 1))

    # Outside the crossed design, a prime's noise spans its cells.
    prime, primes = pd.factorize(pd.factorize(pairs["prime"])[0] * n + verb)
    count = np.bincount(primes % n)[primes % n]
    by_prime = np.bincount(prime, errors) ** 2 @ (count / np.maximum(count - 1, 1))
    residual = shared if "set" in pairs else np.clip(by_prime, shared, by_verb.variance)
    return Uncertainty(by_verb, by_set, by_cell, residual, int(n), len(of_sets))
