"""What the analysis of one table of trials finds."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any, NamedTuple

import pandas as pd

from ife.analysis.factors import ByFactor
from ife.analysis.fitting import Estimate, Fit
from ife.analysis.verdict import Verdict

_REGRESSION = ["coefficient", "se", "ci_low", "ci_high", "p", "n", "prime_groups", "targets"]


def value_column(statistic: str, condition: str) -> str:
    return f"{statistic}_{condition}"


class Axes(NamedTuple):
    """What a fit's two axes measure, in words."""

    x: str
    y: str


@dataclass(frozen=True)
class Results:
    structures: tuple[str, ...]
    axes: Axes
    groups: pd.DataFrame
    lines: dict[str, dict[str, Fit]]
    """By statistic and condition. What could not be fitted is absent, and the verdict says why."""
    priming: Estimate
    verdict: Verdict
    pairs: pd.DataFrame
    """A row for each prime and target, with the `shift` that the prime makes."""
    effects: dict[str, Any]
    """Further sections of run.json, such as the `variance` of each deciding slope by its source."""
    words: list[str]
    """The priming effect and those others, as sentences."""
    factors: list[str]
    by_factor: ByFactor | None
    """For a study that names factors, or whose design allows no slope to decide."""
    resampled: dict[tuple[str, str], dict[str, float]] = field(default_factory=dict)
    regressions: dict[str, dict[str, float]] = field(default_factory=dict)

    @property
    def is_task(self) -> bool:
        return len(self.structures) == 1

    @property
    def leads_with_priming(self) -> bool:
        return self.by_factor is not None

    @property
    def fits(self) -> pd.DataFrame:
        rows = [
            {"statistic": s, "condition": c, **asdict(fit), **self.resampled.get((s, c), {})}
            for s, by_condition in self.lines.items()
            for c, fit in by_condition.items()
        ]
        columns = ["statistic", "condition", *(each.name for each in fields(Fit))]
        return pd.DataFrame(rows, columns=None if rows else columns)

    @property
    def regression(self) -> pd.DataFrame:
        rows = [{"condition": name, **fit} for name, fit in self.regressions.items()]
        return pd.DataFrame(rows, columns=["condition", *_REGRESSION])


def prime_loss(trials: pd.DataFrame) -> dict[str, float]:
    """In fine-tuning, the mean over distinct primes `before` and `after` training."""
    primes = trials.drop_duplicates("context" if "context" in trials else "prime").filter(
        regex="^prime_loss_(before|after)$"
    )
    means = primes.select_dtypes("number").mean().dropna()
    loss = {name.removeprefix("prime_loss_"): float(mean) for name, mean in means.items()}
    return loss if len(loss) == 2 else {}
