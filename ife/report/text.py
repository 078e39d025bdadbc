"""The results as they are read, in a terminal or on the page."""

import textwrap
from collections.abc import Mapping
from typing import Any

import pandas as pd

from ife.analysis.fitting import stars
from ife.analysis.results import Results


def interval(low: float, high: float) -> str:
    return f"[{low:+.3f}, {high:+.3f}]"


def _p(p: float) -> str:
    return f"{p:.4f}" if p >= 0.0001 else "<0.0001"


def readable_fits(results: Results) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "statistic": statistic,
            "condition": condition,
            "slope": f"{fit.slope:+.3f}",
            "95% interval": interval(fit.ci_low, fit.ci_high),
            "p": _p(fit.p),
            "": stars(fit.p),
            "intercept": f"{fit.intercept:.3f}",
            "R²": f"{fit.r2:.3f}",
            "RMSE": f"{fit.rmse:.3f}",
        }
        for statistic, by_condition in results.lines.items()
        for condition, fit in by_condition.items()
    )


def readable_resampling(results: Results) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "statistic": statistic,
            "condition": condition,
            "slope": f"{results.lines[statistic][condition].slope:+.3f}",
            "bootstrap 95% interval": interval(drawn.bootstrap_ci_low, drawn.bootstrap_ci_high),
            "permutation p": _p(drawn.permutation_p),
        }
        for statistic, by_condition in results.resampled.items()
        for condition, drawn in by_condition.items()
    )


def readable_regressions(results: Results) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "condition": condition,
            "coefficient": f"{fit.coefficient:+.3f}",
            "95% interval": interval(fit.ci_low, fit.ci_high),
            "p": _p(fit.p),
            "pairs": fit.n,
        }
        for condition, fit in results.regressions.items()
    )


def adaptation_words(record: Mapping[str, Any]) -> str:
    """Empty unless the job changed weights. `record` is the content of run.json."""
    if "drift" not in record:
        return ""
    loss, drift = record["prime_loss"], record["drift"]
    return (
        f"Training takes a prime's loss from {loss['before']:.2f} to {loss['after']:.2f} nats a "
        f"token. Drift: the loss on neutral text changes by {drift['mean']:+.3f}."
    )


def summary(results: Results, record: Mapping[str, Any]) -> str:
    table = [readable_fits(results).to_string(index=False), ""] if results.lines else []
    words = filter(None, (adaptation_words(record), results.priming_words, results.verdict.words))
    return "\n".join(
        [*table, *(textwrap.fill(text, 100, break_on_hyphens=False) for text in words)]
    )
