"""Least-squares lines and means over verbs, with 95% t intervals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

type Numbers = NDArray[np.float64]

MIN_POINTS = 3
_ROUNDING = 1e-12
_STARS = ((0.0001, "****"), (0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "+"))


@dataclass(frozen=True)
class Fit:
    slope: float
    intercept: float
    se: float
    ci_low: float
    ci_high: float
    p: float
    r2: float
    rmse: float
    n: int


@dataclass(frozen=True)
class Estimate:
    mean: float
    ci_low: float | None
    ci_high: float | None
    n: int

    def __str__(self) -> str:
        if self.ci_low is None or self.ci_high is None:
            return f"{self.mean:+.3f} (one prime, so no interval)"
        return f"{self.mean:+.3f} [{self.ci_low:+.3f}, {self.ci_high:+.3f}]"


def t_test(estimate: Any, se: Any, freedom: Any) -> dict[str, Any]:
    """Of one estimate, or of an array of them."""
    margin = stats.t.ppf(0.975, freedom) * se
    p = 2 * stats.t.sf(np.abs(estimate) / np.maximum(se, _ROUNDING), freedom)
    return {"se": se, "ci_low": estimate - margin, "ci_high": estimate + margin, "p": p}


def fit_line(bias: ArrayLike, values: ArrayLike, control: Numbers | None = None) -> Fit:
    """With a `control`, the line is the one at its mean."""
    x, y = np.asarray(bias, dtype=float), np.asarray(values, dtype=float)
    if np.ptp(y) < _ROUNDING:  # R² and p would be 0/0, or rounding noise
        return Fit(0.0, float(y.mean()), 0.0, 0.0, 0.0, p=1.0, r2=0.0, rmse=0.0, n=len(x))
    slope, across, up = float(slopes(x, y, control)), apart_from(control, x), apart_from(control, y)
    squares, freedom = np.sum((up - slope * across) ** 2), len(x) - 2 - (control is not None)
    test = t_test(slope, np.sqrt(squares / freedom / (across @ across)), freedom)
    quality = {"r2": 1 - squares / (up @ up), "rmse": np.sqrt(squares / len(x))}
    return Fit(slope, y.mean() - slope * x.mean(), **test, **quality, n=len(x))


def apart_from(control: Numbers | None, values: Numbers) -> Numbers:
    """Along the last axis: `values` without their mean and their line on `control`."""
    left: Numbers = values - values.mean(axis=-1, keepdims=True)
    if control is not None:
        left -= np.nan_to_num(slopes(control, values))[..., None] * apart_from(None, control)
    return left


def slopes(x: Numbers, y: Numbers, control: Numbers | None = None) -> Numbers:
    """Least squares along the last axis. NaN where x does not vary."""
    centred = apart_from(control, x)
    spread = (centred**2).sum(axis=-1)
    result: Numbers = (centred * y).sum(axis=-1) / np.where(spread > _ROUNDING**2, spread, np.nan)
    return result


def estimate_mean(values: ArrayLike) -> Estimate:
    sample = np.asarray(values, dtype=float)
    mean = float(sample.mean())
    if len(sample) < 2:
        return Estimate(mean, None, None, len(sample))
    test = t_test(mean, stats.sem(sample), len(sample) - 1)
    return Estimate(mean, float(test["ci_low"]), float(test["ci_high"]), len(sample))


def stars(p: float) -> str:
    return next((mark for level, mark in _STARS if p < level), "")
