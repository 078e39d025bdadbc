"""The analysis of a task: does a harder demonstration do more for the next answer?"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ife.analysis.fitting import MIN_POINTS, apart_from, estimate_mean, fit_line
from ife.analysis.resampling import FEWEST_VERBS, resample
from ife.analysis.results import Axes, Results, value_column
from ife.analysis.statistics import prime_bias, prime_residuals, prime_verb_effects
from ife.analysis.verdict import draw_verdict, judge, not_tested
from ife.records import DEMONSTRATION, SCORING_TOLERANCE

_AXES = Axes("Difficulty: the answer's unprimed surprisal", "Change in the answer's log-prob")
_FEWEST = MIN_POINTS + 1  # one more, for the answer's length


def analyse_task(trials: pd.DataFrame, seed: int = 0) -> Results:
    pairs = trials.assign(
        shift=trials["logp"] - trials["logp_unprimed"], target_id=trials.groupby("target").ngroup()
    )
    by_demonstration = trials.groupby("prime_group").first()
    difficulty, length = -by_demonstration["prime_logp"], by_demonstration["prime_answer_tokens"]
    control = length if length.nunique() > 1 else None
    values = {"published": prime_bias(pairs, "shift")}
    if (effects := prime_verb_effects(pairs, "shift")) is not None:
        values["adjusted"] = effects

    correct = pd.concat(
        trials.groupby(role)[f"{role}_correct"].first() for role in ("prime", "target")
    )
    priming = estimate_mean(values["published"])
    words = [
        f"Unprimed, the model's likeliest tokens give the answer to {correct.sum()} of "
        f"{len(correct)} problems.",
        f"A demonstration changes the log-prob of a target's answer by {priming}.",
    ]
    groups = pd.DataFrame({"bias": difficulty, "answer_tokens": length})
    groups = groups.assign(**{value_column(s, DEMONSTRATION): v for s, v in values.items()})
    accuracy = {"accuracy": {"unprimed": float(correct.mean()), "n": len(correct)}}
    verdict = not_tested(
        f"it needs {_FEWEST} demonstrations of varied difficulty that share targets."
    )
    results = Results(_AXES, _named(groups), {}, priming, verdict, pairs, accuracy, words)
    held = None if control is None else control.to_numpy(float)
    spread = np.ptp(apart_from(held, difficulty.to_numpy()))
    if len(groups) < _FEWEST or spread < SCORING_TOLERANCE or effects is None:
        return results

    controls = {"published": None, "adjusted": control}
    fits = {s: fit_line(difficulty, values[s], controls[s]) for s in values}
    # As if every answer had the mean length, so that the points lie about their line.
    line = fits["adjusted"].intercept + fits["adjusted"].slope * difficulty
    groups[value_column("adjusted", DEMONSTRATION)] = line + apart_from(
        held, (effects - line).to_numpy()
    )
    found = {s: {DEMONSTRATION: judge(fits[s], np.ptp(values[s]), sign=1)} for s in values}
    lines = {statistic: {DEMONSTRATION: fit} for statistic, fit in fits.items()}
    primes = prime_residuals(pairs, "shift")
    return replace(
        results,
        groups=_named(groups),
        lines=lines,
        verdict=draw_verdict(
            lines["adjusted"], found["adjusted"], found["published"], "the answers' lengths"
        ),
        resampled={
            s: {DEMONSTRATION: resample(difficulty, values[s], primes, seed, controls[s])}
            for s in values
            if len(groups) >= FEWEST_VERBS
        },
    )


def _named(groups: pd.DataFrame) -> pd.DataFrame:
    return groups.rename_axis("group").reset_index()
