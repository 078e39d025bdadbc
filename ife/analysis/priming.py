"""From a table of trials to the verdict, for an alternation or a task."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from ife.analysis import statistics as st
from ife.analysis.checks import FEWEST_VERBS, regress, resample
from ife.analysis.fitting import MIN_POINTS, Estimate, apart_from, estimate_mean, fit_line, slopes
from ife.analysis.results import Axes, Results, value_column
from ife.analysis.verdict import draw_verdict, not_tested
from ife.records import ANSWER, DEMONSTRATION, NEUTRAL, SCORING_TOLERANCE, UserError

_TASK_AXES = Axes("Difficulty: the answer's unprimed surprisal", "Change in the answer's log-prob")
_UNLINKED = not_tested(
    "the prime verbs share too few targets to tell a verb's effect from its targets', so "
    "there is no adjusted slope. Let each target follow primes of several verbs."
)


def analyse(
    trials: pd.DataFrame,
    structures: Sequence[str],
    *,
    kept: pd.Series | None = None,
    norms: pd.DataFrame | None = None,
    seed: int,
) -> Results:
    """Only the `kept` trials are analysed, but the verbs' biases are those of all the trials.

    `norms`, by verb, take the biases' place, and verbs without one are left out of the fits.
    """
    is_task = tuple(structures) == (ANSWER,)
    pairs = st.pair_up(trials, structures)
    if is_task:
        bias = -pairs.groupby("prime_group")["prime_logp"].first()
    else:
        bias = st.verb_bias(st.distinct_sentences(pairs, structures))
    if kept is not None:
        pairs = pairs[pairs["item"].isin(_whole_items(trials, kept))]
    # A condition is named for the prime's structure and the measured one: PD-PD and DO-PD.
    primes = {f"{s}-{structures[0]}": s for s in structures}
    primes = {DEMONSTRATION: DEMONSTRATION} if is_task else primes
    conditions = {name: pairs[pairs["prime_structure"] == s] for name, s in primes.items()}
    results = _of_task(pairs) if is_task else _of_alternation(pairs, structures)

    groups = results.groups
    groups.insert(0, "bias", bias)
    statistics = []
    for statistic in st.OF_TASKS if is_task else st.OF_ALTERNATIONS:
        values = {c: st.verb_values(rows, statistic) for c, rows in conditions.items()}
        if all(each is not None for each in values.values()):
            statistics.append(statistic)
            groups = groups.assign(**{value_column(statistic.name, c): values[c] for c in values})
    if norms is not None:
        groups, results = _with_norms(groups, results, norms["bias"], structures[0])
    groups = groups.dropna(axis=1, how="all")
    if "bias" not in groups:
        verdict = not_tested("no verb has a bias. Give norms, or logp_unprimed and prime_logp.")
        results = replace(results, verdict=verdict)
    else:
        groups = groups.dropna(subset="bias")
        results = _with_fits(results, groups, statistics, conditions, seed)
    return replace(results, groups=groups.rename_axis("group").reset_index())


def _whole_items(trials: pd.DataFrame, kept: pd.Series) -> pd.Series:
    items = trials["item"][kept]
    if items.empty:
        raise UserError("The condition keeps no trial. Check its values against trials.csv.")
    if len(split := items[items.isin(trials["item"][~kept])]):
        raise UserError(
            f"The condition keeps only some trials of item {split.iloc[0]}, and they are compared "
            "with each other. Use columns that an item's trials share, such as prime_group."
        )
    return items


def _with_fits(
    results: Results,
    groups: pd.DataFrame,
    statistics: Sequence[st.Statistic],
    conditions: dict[str, pd.DataFrame],
    seed: int,
) -> Results:
    """Moves each point in `groups` to where it would lie at its control's mean."""
    bias, x, lines = groups["bias"], groups["bias"].to_numpy(), results.lines
    for name, outcome, controls in statistics:
        varied = [groups[c] for c in controls if c in groups and groups[c].nunique() > 1]
        held = varied[0].to_numpy(float) if varied else None
        if len(x) < (fewest := MIN_POINTS + len(varied)):
            reason = f"a fit needs at least {fewest} prime verbs, and this corpus has {len(x)}."
            return replace(results, verdict=not_tested(reason))
        if np.ptp(apart_from(held, x)) < SCORING_TOLERANCE:
            reason = "all prime verbs have the same bias, so no line can be fitted."
            return replace(results, verdict=not_tested(reason))
        for condition, pairs in conditions.items():
            y = groups[column := value_column(name, condition)]
            lines.setdefault(name, {})[condition] = fit = fit_line(x, y, held)
            if held is not None:
                groups[column] = y - slopes(held, y.to_numpy() - fit.slope * x) * (
                    held - held.mean()
                )
            if len(x) >= FEWEST_VERBS:
                primes = st.prime_residuals(pairs, outcome)
                results.resampled[name, condition] = resample(bias, y, primes, seed, held)
            if name == "adjusted" and condition != DEMONSTRATION and (found := regress(pairs)):
                results.regressions[condition] = found
    if "adjusted" not in lines:
        return results
    spreads = {c: np.ptp(groups[value_column("adjusted", c)]) for c in conditions}
    return replace(results, verdict=draw_verdict(lines["adjusted"], spreads))


def _of_alternation(pairs: pd.DataFrame, structures: Sequence[str]) -> Results:
    """All that needs no bias."""
    measured, alternative = structures
    scores = ["share", "logp", "logp twin"]
    after = pairs.groupby(["prime_structure", "prime_group"])[scores].mean()
    gap = after.loc[measured] - after.loc[alternative]
    priming = estimate_mean(gap["share"])
    words = [
        f"Priming effect: the {measured} share after {measured} primes, minus that after "
        f"{alternative} primes, is {priming}."
    ]
    effects: dict[str, Any] = {}

    def add(name: str, meaning: str, by_structure: Sequence[pd.Series]) -> None:
        found: dict[str, Estimate] = dict(
            zip(structures, map(estimate_mean, by_structure), strict=True)
        )
        effects[name] = {structure: asdict(each) for structure, each in found.items()}
        words.append(f"{meaning}: {'; '.join(f'{s} {each}' for s, each in found.items())}.")

    meaning = "A target's log-prob after its own structure, minus after the other"
    add("sinclair_effect", meaning, [gap["logp"], -gap["logp twin"]])
    if NEUTRAL in after.index and NEUTRAL not in structures:
        meaning = f"The {measured} share after each prime, minus that after a neutral one"
        add(
            "against_neutral",
            meaning,
            [(after.loc[s] - after.loc[NEUTRAL])["share"] for s in structures],
        )
    axes = Axes(f"Verb bias: unprimed {measured} share", f"{measured} share of the targets")
    own = pairs[pairs["prime_structure"].isin(structures)]
    return Results(axes, gap[[]], {}, priming, _UNLINKED, own, effects, words)


def _of_task(pairs: pd.DataFrame) -> Results:
    if pairs[["shift", "prime_logp"]].isna().any(axis=None):
        raise UserError("A task's trials need logp_unprimed and prime_logp. Add those columns.")
    priming, effects = estimate_mean(st.prime_bias(pairs, "shift")), {}
    words = [f"A demonstration changes the log-prob of a target's answer by {priming}."]
    if roles := [role for role in ("prime", "target") if f"{role}_correct" in pairs]:
        correct = pd.concat(pairs.groupby(role)[f"{role}_correct"].first() for role in roles)
        effects["accuracy"] = {"unprimed": float(correct.mean()), "n": len(correct)}
        words.append(
            f"Unprimed, the model's likeliest tokens give the answer to {correct.sum()} of "
            f"{len(correct)} problems."
        )
    groups = pairs.groupby("prime_group").first().filter(["prime_answer_tokens"])
    groups = groups.rename(columns={"prime_answer_tokens": "answer_tokens"})
    return Results(_TASK_AXES, groups, {}, priming, _UNLINKED, pairs, effects, words)


def _with_norms(
    groups: pd.DataFrame, results: Results, norms: pd.Series, measured: str
) -> tuple[pd.DataFrame, Results]:
    groups.insert(1, "model_bias", groups["bias"])
    groups = groups.assign(bias=norms.astype(float))
    count, r = int(groups["bias"].count()), groups["bias"].corr(groups["model_bias"], min_periods=2)
    results.effects["norms"] = {"n": count, "of": len(groups), "r": None if np.isnan(r) else r}
    results.words.append(
        f"The fits use the {count} of {len(groups)} prime verbs that have a norm."
        + ("" if np.isnan(r) else f" The model's biases correlate with the norms at r = {r:.2f}.")
    )
    axes = results.axes._replace(x=f"Verb bias towards {measured}, from the norms")
    return groups, replace(results, axes=axes)
