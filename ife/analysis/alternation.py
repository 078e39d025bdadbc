"""The whole analysis of an alternation's trials."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from ife.analysis.fitting import MIN_POINTS, Estimate, estimate_mean, fit_line
from ife.analysis.regression import regress
from ife.analysis.resampling import FEWEST_VERBS, Resampled, resample
from ife.analysis.results import Axes, Results, value_column
from ife.analysis.statistics import (
    OUTCOMES,
    distinct_sentences,
    pair_up,
    prime_bias,
    prime_residuals,
    verb_bias,
    verb_values,
)
from ife.analysis.verdict import Finding, draw_verdict, judge, not_tested
from ife.records import SCORING_TOLERANCE


def analyse(
    trials: pd.DataFrame,
    structures: Sequence[str] = ("PD", "DO"),
    seed: int = 0,
    norms: Mapping[str, float] | None = None,
) -> Results:
    """With `norms`, they are the verbs' biases, and verbs without one are left out of the fits."""
    measured, alternative = structures
    is_neutral = ~trials["prime_structure"].isin(structures)
    pairs = pair_up(trials[~is_neutral], measured)
    # A condition is named for the prime's structure and the measured one: PD-PD and DO-PD.
    subsets = {f"{s}-{measured}": pairs[pairs["prime_structure"] == s] for s in structures}
    values: dict[str, dict[str, pd.Series]] = {}
    for condition, subset in subsets.items():
        for statistic, by_verb in verb_values(subset).items():
            values.setdefault(statistic, {})[condition] = by_verb

    congruent, incongruent = values["published"].values()
    bias = verb_bias(distinct_sentences(pairs, measured))[congruent.index]
    columns = {value_column(s, c): values[s][c] for s in values for c in subsets}
    groups = pd.DataFrame({"bias": bias, **columns}).rename_axis("group")
    priming = estimate_mean(congruent - incongruent)
    words = [
        f"Priming effect: the {measured} share after {measured} primes, less that after "
        f"{alternative} primes, is {priming}."
    ]
    effects: dict[str, Any] = {}

    def add(name: str, meaning: str, estimates: Mapping[str, Estimate]) -> None:
        effects[name] = {structure: asdict(each) for structure, each in estimates.items()}
        words.append(f"{meaning}: {'; '.join(f'{s} {each}' for s, each in estimates.items())}.")

    sinclair = _congruent_less_incongruent(trials[~is_neutral], structures)
    add(
        "sinclair_effect",
        "A target's log-prob after its own structure, less after the other",
        sinclair,
    )
    if is_neutral.any():
        neutral = prime_bias(pair_up(trials[is_neutral], measured))
        gaps = map(estimate_mean, (congruent - neutral, incongruent - neutral))
        meaning = f"The {measured} share after each prime, less that after a neutral one"
        add("against_neutral", meaning, dict(zip(structures, gaps, strict=True)))

    axes = Axes(f"Verb bias: unprimed {measured} share", f"{measured} share of the targets")
    if norms is not None:
        groups.insert(1, "model_bias", bias)
        groups = groups.assign(bias=pd.Series(norms, dtype=float)).dropna()
        axes = axes._replace(x=f"Verb bias towards {measured}, from the norms")
        r = np.nan_to_num(groups["bias"].corr(groups["model_bias"]))
        effects["norms"] = {"n": len(groups), "of": len(bias), "r": float(r)}
        words.append(
            f"The fits use the {len(groups)} of {len(bias)} prime verbs that have a norm. The "
            f"model's biases correlate with the norms at r = {r:.2f}."
        )

    untested = not_tested(
        "the prime verbs share too few targets to tell a verb's effect from its targets', so "
        "there is no adjusted slope. Let each target follow primes of several verbs."
    )
    results = Results(axes, groups.reset_index(), {}, priming, untested, pairs, effects, words)
    if reason := _why_no_line(groups["bias"]):
        return replace(results, verdict=not_tested(reason))
    return _with_fits(results, groups, list(values), subsets, seed)


def _with_fits(
    results: Results,
    groups: pd.DataFrame,
    statistics: list[str],
    subsets: dict[str, pd.DataFrame],
    seed: int,
) -> Results:
    bias = groups["bias"]
    lines = {
        s: {c: fit_line(bias, groups[value_column(s, c)]) for c in subsets} for s in statistics
    }

    def findings(statistic: str) -> dict[str, Finding]:
        spreads = {c: np.ptp(groups[value_column(statistic, c)]) for c in subsets}
        return {c: judge(lines[statistic][c], spreads[c]) for c in subsets}

    resampled: dict[str, dict[str, Resampled]] = {}
    regressions = {}
    for condition, subset in subsets.items():
        if len(bias) >= FEWEST_VERBS:
            primes = {name: prime_residuals(subset, name) for name in set(OUTCOMES.values())}
            for s in statistics:
                drawn = resample(
                    bias, groups[value_column(s, condition)], primes[OUTCOMES[s]], seed
                )
                resampled.setdefault(s, {})[condition] = drawn
        variables = (subset[name] for name in ("shift", "surprisal", "prime_group", "target_id"))
        if "adjusted" in lines and (fit := regress(*variables)):
            regressions[condition] = fit

    verdict = results.verdict
    if "adjusted" in lines:
        verdict = draw_verdict(lines["adjusted"], findings("adjusted"), findings("published"))
    return replace(
        results, lines=lines, verdict=verdict, resampled=resampled, regressions=regressions
    )


def _congruent_less_incongruent(
    trials: pd.DataFrame, structures: Sequence[str]
) -> dict[str, Estimate]:
    """Sinclair et al.'s priming effect for each structure of the target, as a mean over verbs."""
    means = trials.groupby(["target_structure", "prime_structure", "prime_group"])["logp"].mean()
    return {
        own: estimate_mean(means[own][own] - means[own][other])
        for own, other in zip(structures, reversed(structures), strict=True)
    }


def _why_no_line(bias: pd.Series) -> str | None:
    if len(bias) < MIN_POINTS:
        return f"a fit needs at least {MIN_POINTS} prime verbs, and this corpus has {len(bias)}."
    if np.ptp(bias) < SCORING_TOLERANCE:
        return "all prime verbs have the same bias, so no line can be fitted."
    return None
