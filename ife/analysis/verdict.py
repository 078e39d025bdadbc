"""What the fits say, as labels and in words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ife.analysis.fitting import Estimate, Fit
from ife.records import SCORING_TOLERANCE

Finding: TypeAlias = Literal["found", "reversed", "not found"]


@dataclass(frozen=True)
class Verdict:
    ife: Finding | Literal["not tested"]
    conditions: dict[str, Finding]
    words: str


def judge(fit: Fit, spread: float) -> Finding:
    """`spread` is the range of the fitted values: below the tolerance, a slope is rounding."""
    if spread < SCORING_TOLERANCE:
        return "not found"
    if fit.ci_high < 0:
        return "found"
    return "reversed" if fit.ci_low > 0 else "not found"


def not_tested(reason: str) -> Verdict:
    return Verdict("not tested", {}, f"The inverse frequency effect was not tested: {reason}")


def draw_verdict(
    fits: Mapping[str, Fit], adjusted: Mapping[str, Finding], published: Mapping[str, Finding]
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
            f" The published statistic disagrees ({findings}), but its slope also reflects which "
            "targets each prime verb meets."
        )
    return Verdict(overall, dict(adjusted), words)


def describe_priming(effect: Estimate, structures: tuple[str, str]) -> str:
    measured, alternative = structures
    words = (
        f"Priming effect: the {measured} share after a {measured} prime, less that after a "
        f"{alternative} prime, is {effect.mean:+.3f}"
    )
    if effect.ci_low is None or effect.ci_high is None:
        return f"{words} (one prime verb, so no interval)."
    return f"{words} [{effect.ci_low:+.3f}, {effect.ci_high:+.3f}]."
