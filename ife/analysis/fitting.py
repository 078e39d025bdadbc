"""Least-squares lines and means over verbs, with 95% t intervals."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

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


def fit_line(bias: ArrayLike, values: ArrayLike) -> Fit:
    x, y = np.asarray(bias, dtype=float), np.asarray(values, dtype=float)
    if np.ptp(y) < _ROUNDING:  # R² and p would be 0/0, or rounding noise
        return Fit(0.0, float(y.mean()), 0.0, 0.0, 0.0, p=1.0, r2=0.0, rmse=0.0, n=len(x))
    line = stats.linregress(x, y)
    margin = _critical_t(len(x) - 2) * line.stderr
    return Fit(
        slope=float(line.slope),
        intercept=float(line.intercept),
        se=float(line.stderr),
        ci_low=float(line.slope - margin),
        ci_high=float(line.slope + margin),
        p=float(line.pvalue),
        r2=float(line.rvalue**2),
        rmse=float(np.sqrt(np.mean((y - line.intercept - line.slope * x) ** 2))),
        n=len(x),
    )


def band_half_width(fit: Fit, bias: ArrayLike, at: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of the confidence band round a line that was fitted on `bias`."""
    x = np.asarray(bias, dtype=float)
    half_width: NDArray[np.float64] = (fit.ci_high - fit.slope) * np.hypot(x.std(), at - x.mean())
    return half_width


def estimate_mean(values: ArrayLike) -> Estimate:
    sample = np.asarray(values, dtype=float)
    mean = float(sample.mean())
    if len(sample) < 2:
        return Estimate(mean, None, None, len(sample))
    margin = _critical_t(len(sample) - 1) * float(stats.sem(sample))
    return Estimate(mean, mean - margin, mean + margin, len(sample))


def stars(p: float) -> str:
    return next((mark for level, mark in _STARS if p < level), "")


def _critical_t(degrees_of_freedom: int) -> float:
    return float(stats.t.ppf(0.975, degrees_of_freedom))
