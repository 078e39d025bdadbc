"""What the analysis of one table of trials finds."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any, NamedTuple

import pandas as pd

from ife.analysis.fitting import Estimate, Fit
from ife.analysis.regression import Regression
from ife.analysis.resampling import Resampled
from ife.analysis.verdict import Verdict


def value_column(statistic: str, condition: str) -> str:
    return f"{statistic}_{condition}"


class Axes(NamedTuple):
    """What a fit's two axes measure, in words."""

    x: str
    y: str


@dataclass(frozen=True)
class Results:
    axes: Axes
    groups: pd.DataFrame
    lines: dict[str, dict[str, Fit]]
    """By statistic and condition. What could not be fitted is absent, and the verdict says why."""
    priming: Estimate
    verdict: Verdict
    pairs: pd.DataFrame
    """A row for each prime and target, with the `shift` that the prime makes."""
    effects: dict[str, Any]
    """Further sections of run.json."""
    words: list[str]
    """The priming effect and those others, as sentences."""
    resampled: dict[str, dict[str, Resampled]] = field(default_factory=dict)
    regressions: dict[str, Regression] = field(default_factory=dict)
    """By condition."""

    @property
    def fits(self) -> pd.DataFrame:
        rows = [
            {"statistic": statistic, "condition": condition, **asdict(fit)}
            | (asdict(self.resampled[statistic][condition]) if self.resampled else {})
            for statistic, by_condition in self.lines.items()
            for condition, fit in by_condition.items()
        ]
        return pd.DataFrame(rows, columns=None if rows else _columns(Fit, "statistic"))

    @property
    def regression(self) -> pd.DataFrame:
        rows = [{"condition": name, **asdict(fit)} for name, fit in self.regressions.items()]
        return pd.DataFrame(rows, columns=_columns(Regression))


def _columns(kind: type, *first: str) -> list[str]:
    return [*first, "condition", *(each.name for each in fields(kind))]


def prime_loss(trials: pd.DataFrame) -> dict[str, float]:
    """In fine-tuning, the mean over distinct primes `before` and `after` training."""
    primes = trials.drop_duplicates("context" if "context" in trials else "prime").filter(
        regex="^prime_loss_(before|after)$"
    )
    return {name.removeprefix("prime_loss_"): float(primes[name].mean()) for name in primes}
