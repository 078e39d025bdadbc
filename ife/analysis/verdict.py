"""What the fits say, as labels and in words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ife.analysis.fitting import Fit
from ife.records import DEMONSTRATION, SCORING_TOLERANCE

Finding: TypeAlias = Literal["found", "reversed", "not found"]


@dataclass(frozen=True)
class Verdict:
    ife: Finding | Literal["not tested"]
    conditions: dict[str, Finding]
    words: str


def not_tested(reason: str) -> Verdict:
    return Verdict("not tested", {}, f"The inverse frequency effect was not tested: {reason}")


def draw_verdict(fits: Mapping[str, Fit], spreads: Mapping[str, float]) -> Verdict:
    """By condition. Values whose `spreads` are below the tolerance differ by rounding."""
    findings: dict[str, Finding] = {}
    for condition, fit in fits.items():
        is_predicted = (fit.slope > 0) == (condition == DEMONSTRATION)
        is_level = spreads[condition] < SCORING_TOLERANCE or fit.ci_low <= 0 <= fit.ci_high
        findings[condition] = "not found" if is_level else "found" if is_predicted else "reversed"
    agreed = set(findings.values())
    overall: Finding = agreed.pop() if len(agreed) == 1 else "not found"
    details = "; ".join(
        f"{condition}: {findings[condition]}, adjusted slope {fit.slope:+.3f} "
        f"[{fit.ci_low:+.3f}, {fit.ci_high:+.3f}]"
        for condition, fit in fits.items()
    )
    return Verdict(overall, findings, f"The inverse frequency effect is {overall}. {details}.")
