"""The results as they are read, in a terminal or on the page."""

import textwrap

import pandas as pd

from ife.analysis.fitting import stars
from ife.analysis.results import Results


def readable_fits(results: Results) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "statistic": statistic,
            "condition": condition,
            "slope": f"{fit.slope:+.3f}",
            "95% interval": f"[{fit.ci_low:+.3f}, {fit.ci_high:+.3f}]",
            "p": f"{fit.p:.4f}" if fit.p >= 0.0001 else "<0.0001",
            "": stars(fit.p),
            "intercept": f"{fit.intercept:.3f}",
            "R²": f"{fit.r2:.3f}",
            "RMSE": f"{fit.rmse:.3f}",
        }
        for statistic, by_condition in results.lines.items()
        for condition, fit in by_condition.items()
    )


def summary(results: Results) -> str:
    table = [readable_fits(results).to_string(index=False), ""] if results.lines else []
    words = (results.priming_words, results.verdict.words)
    return "\n".join(
        [*table, *(textwrap.fill(text, 100, break_on_hyphens=False) for text in words)]
    )
