"""What the fits say, as labels and in words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ife.analysis.fitting import Fit
from ife.records import SCORING_TOLERANCE

Finding: TypeAlias = Literal["found", "reversed", "not found"]


@dataclass(frozen=True)
class Verdict:
    ife: Finding | Literal["not tested"]
    conditions: dict[str, Finding]
    words: str


def judge(fit: Fit, spread: float, sign: int = -1) -> Finding:
    """`spread` is the range of the fitted values: below the tolerance, a slope is rounding.

    `sign` is that of the slope that the effect predicts.
    """
    if spread < SCORING_TOLERANCE or fit.ci_low <= 0 <= fit.ci_high:
        return "not found"
    return "found" if sign * fit.slope > 0 else "reversed"


def not_tested(reason: str) -> Verdict:
    return Verdict("not tested", {}, f"The inverse frequency effect was not tested: {reason}")


def draw_verdict(
    fits: Mapping[str, Fit],
    adjusted: Mapping[str, Finding],
    published: Mapping[str, Finding],
    confound: str = "which targets each prime verb meets",
) -> Verdict:
    """All three are by condition; `fits` are the adjusted ones."""
    agreed = set(adjusted.values())
    overall: Finding = agreed.pop() if len(agreed) == 1 else "not found"
    details = "; ".join(
        f"{condition}: {adjusted[condition]}, adjusted slope {fit.slope:+.3f} "
        f"[{fit.ci_low:+.3f}, {fit.ci_high:+.3f}]"
        for condition, fit in fits.items()
    )
    words = f"The inverse frequency effect is {overall}. {details}."
    if published != adjusted:
        findings = "; ".join(f"{condition}: {found}" for condition, found in published.items())
        words += (
            f" The published statistic disagrees ({findings}), but its slope also reflects "
            f"{confound}."
        )
    return Verdict(overall, dict(adjusted), words)
