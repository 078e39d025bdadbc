"""What the deciding intervals say, as labels and in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from ife.analysis.fitting import Fit
from ife.analysis.uncertainty import Uncertainty
from ife.records import SCORING_TOLERANCE

type Label = Literal["found", "absent", "partial", "inconclusive", "not tested"]

_FOUR_IN_FIVE = 0.7
"""An interval whose margin is this part of a gap leaves out its far end in four runs of five."""
_GROWTH = np.geomspace(1.05, 1000, 150)
_MOST_GROWTH_OF_ONE_SIZE = 20


@dataclass(frozen=True)
class Finding:
    ife: Label
    conditions: dict[str, Label]
    words: str


@dataclass(frozen=True)
class Verdict(Finding):
    net: Finding


class Question(NamedTuple):
    """What is asked of the slopes, and the names of the design's two sizes."""

    sign: int
    """Of the slope that the effect predicts."""
    bound: float
    """The size of the smallest slope that would matter."""
    bias_range: float
    verbs: str
    sets: str | None
    """None in the paper's design, which grows by primes and targets."""


def not_tested(subject: str, reason: str) -> Finding:
    return Finding("not tested", {}, f"{subject} was not tested: {reason}")


def judge(
    subject: str, fits: Mapping[str, Fit], errors: Mapping[str, Uncertainty], question: Question
) -> Finding:
    """`fits` and their `errors` are by condition."""
    labels = {condition: _label(fit, question) for condition, fit in fits.items()}
    agreed = set(labels.values())
    overall: Label = "partial" if "found" in agreed else "inconclusive"
    overall = agreed.pop() if len(agreed) == 1 else overall
    side, limit = "below" if question.sign < 0 else "above", question.sign * question.bound
    meanings = {
        "found": f"which lies {side} 0",
        "absent": f"which rules out a slope {side} {limit:+.2g}",
        "inconclusive": f"which holds both 0 and {limit:+.2g}",
    }
    form = f"+.{max(3, 1 - int(np.floor(np.log10(question.bound))))}f"  # ratings give small slopes
    sentences = [f"{subject} is {overall}."] + [
        f"{condition} is {labels[condition]}: its slope is {fit.slope:{form}} "
        f"[{fit.ci_low:{form}}, {fit.ci_high:{form}}], {meanings[labels[condition]]}."
        for condition, fit in fits.items()
    ]
    if unsettled := [(fits[c], errors[c]) for c in fits if labels[c] == "inconclusive"]:
        sentences.append(_advice(unsettled, question))
    return Finding(overall, labels, " ".join(sentences))


def _label(fit: Fit, question: Question) -> Label:
    least, most = sorted((question.sign * fit.ci_low, question.sign * fit.ci_high))
    is_rounding = abs(fit.slope) * question.bias_range < SCORING_TOLERANCE
    if least > 0 and not is_rounding:
        return "found"
    return "absent" if most < question.bound else "inconclusive"


def _advice(unsettled: Sequence[tuple[Fit, Uncertainty]], question: Question) -> str:
    def growth(more_verbs: Any, more_sets: Any, most: float) -> float | None:
        """The least that makes each interval leave out 0 or the bound."""
        is_enough = most >= _GROWTH
        for fit, error in unsettled:
            effect = question.sign * fit.slope
            gap = max(effect, question.bound - effect)
            is_enough &= error.margin(more_verbs, more_sets) < _FOUR_IN_FIVE * gap
        return float(_GROWTH[is_enough][0]) if is_enough.any() else None

    def verbs(times: float) -> str:
        return f"about {_rounded_up(times * unsettled[0][1].n_verbs)} {question.verbs}"

    def sets(times: float) -> str:
        if question.sets is None:
            return f"about {_rounded_up(times)} times as many primes and targets"
        return f"about {_rounded_up(times * unsettled[0][1].n_sets)} {question.sets}"

    by_verbs = growth(_GROWTH, 1, _MOST_GROWTH_OF_ONE_SIZE)
    by_sets = growth(1, _GROWTH, _MOST_GROWTH_OF_ONE_SIZE)
    if by_verbs and by_sets:
        remedy = f"{verbs(by_verbs)} should settle it, and so should {sets(by_sets)}"
    elif by_verbs:
        others = question.sets or "primes or targets"
        remedy = f"{verbs(by_verbs)} should settle it, but more {others} alone would not"
    elif by_sets:
        remedy = f"{sets(by_sets)} should settle it, but more {question.verbs} alone would not"
    elif by_both := growth(_GROWTH, _GROWTH, np.inf):
        remedy = f"it would take both {verbs(by_both)} and {sets(by_both)} to settle it"
    else:
        remedy = "no design of a workable size would settle it"
    return f"If the true slopes are as estimated, {remedy}."


def _rounded_up(number: float) -> str:
    """To a whole number with two significant digits."""
    step = 10 ** max(int(np.log10(number)) - 1, 0)
    return f"{int(np.ceil(number / step)) * step:,}"
