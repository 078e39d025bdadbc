"""The whole analysis of one table of trials."""

from dataclasses import asdict, dataclass, field, fields

import numpy as np
import pandas as pd

from ife.analysis.fitting import MIN_POINTS, Estimate, Fit, estimate_mean, fit_line
from ife.analysis.regression import Regression, regress
from ife.analysis.resampling import FEWEST_VERBS, Resampled, resample
from ife.analysis.statistics import (
    OUTCOMES,
    distinct_sentences,
    pair_up,
    prime_residuals,
    verb_bias,
    verb_values,
)
from ife.analysis.verdict import Finding, Verdict, describe_priming, draw_verdict, judge, not_tested
from ife.records import SCORING_TOLERANCE


def value_column(statistic: str, condition: str) -> str:
    return f"{statistic}_{condition}"


def condition_names(structures: tuple[str, str]) -> list[str]:
    """A condition is named for the prime's structure and the measured one: PD-PD and DO-PD."""
    return [f"{structure}-{structures[0]}" for structure in structures]


@dataclass(frozen=True)
class Results:
    structures: tuple[str, str]
    groups: pd.DataFrame
    lines: dict[str, dict[str, Fit]]
    """By statistic and condition. What could not be fitted is absent, and the verdict says why."""
    priming: Estimate
    verdict: Verdict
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

    @property
    def priming_words(self) -> str:
        return describe_priming(self.priming, self.structures)


def analyse(
    trials: pd.DataFrame, structures: tuple[str, str] = ("PD", "DO"), seed: int = 0
) -> Results:
    measured = structures[0]
    conditions = condition_names(structures)
    pairs = pair_up(trials, measured)
    values: dict[str, dict[str, pd.Series]] = {}
    subsets = {
        condition: pairs[pairs["prime_structure"] == structure]
        for structure, condition in zip(structures, conditions, strict=True)
    }
    for condition, subset in subsets.items():
        for statistic, by_verb in verb_values(subset).items():
            values.setdefault(statistic, {})[condition] = by_verb

    congruent, incongruent = values["published"].values()
    bias = verb_bias(distinct_sentences(pairs, measured))[congruent.index]
    columns = {value_column(s, c): values[s][c] for s in values for c in conditions}
    groups = pd.DataFrame({"bias": bias, **columns}).rename_axis("group").reset_index()
    priming = estimate_mean(congruent - incongruent)

    if reason := _why_no_line(bias):
        return Results(structures, groups, {}, priming, not_tested(reason))
    lines = {s: {c: fit_line(bias, values[s][c]) for c in conditions} for s in values}

    def findings(statistic: str) -> dict[str, Finding]:
        return {c: judge(lines[statistic][c], np.ptp(values[statistic][c])) for c in conditions}

    if "adjusted" in lines:
        verdict = draw_verdict(lines["adjusted"], findings("adjusted"), findings("published"))
    else:
        verdict = not_tested(
            "the prime verbs share too few targets to tell a verb's effect from its targets', so "
            "there is no adjusted slope. Let each target follow primes of several verbs."
        )

    resampled: dict[str, dict[str, Resampled]] = {}
    regressions = {}
    for condition, subset in subsets.items():
        if len(bias) >= FEWEST_VERBS:
            primes = {name: prime_residuals(subset, name) for name in set(OUTCOMES.values())}
            for s in values:
                drawn = resample(bias, values[s][condition], primes[OUTCOMES[s]], seed)
                resampled.setdefault(s, {})[condition] = drawn
        variables = (subset[name] for name in ("shift", "surprisal", "prime_group", "target_id"))
        if "adjusted" in lines and (fit := regress(*variables)):
            regressions[condition] = fit
    return Results(structures, groups, lines, priming, verdict, resampled, regressions)


def _columns(kind: type, *first: str) -> list[str]:
    return [*first, "condition", *(each.name for each in fields(kind))]


def _why_no_line(bias: pd.Series) -> str | None:
    if len(bias) < MIN_POINTS:
        return f"a fit needs at least {MIN_POINTS} prime verbs, and this corpus has {len(bias)}."
    if np.ptp(bias) < SCORING_TOLERANCE:
        return "all prime verbs have the same bias, so no line can be fitted."
    return None


def prime_loss(trials: pd.DataFrame) -> dict[str, float]:
    """In fine-tuning, the mean over distinct primes `before` and `after` training."""
    primes = trials.drop_duplicates("prime").filter(regex="^prime_loss_(before|after)$")
    return {name.removeprefix("prime_loss_"): float(primes[name].mean()) for name in primes}
