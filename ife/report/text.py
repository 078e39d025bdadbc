"""The results as they are read, in a terminal or on the page."""

import textwrap
from collections.abc import Sequence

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
            "bootstrap 95% interval": interval(row["bootstrap_ci_low"], row["bootstrap_ci_high"]),
            "permutation p": _p(row["permutation_p"]),
        }
        for (statistic, condition), row in results.resampled.items()
    )


def readable_regressions(results: Results) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "condition": condition,
            "coefficient": f"{fit['coefficient']:+.3f}",
            "95% interval": interval(fit["ci_low"], fit["ci_high"]),
            "p": _p(fit["p"]),
            "pairs": fit["n"],
        }
        for condition, fit in results.regressions.items()
    )


def summary(table: pd.DataFrame, sentences: Sequence[str]) -> str:
    lines = [table.to_string(index=False), ""] if len(table) else []
    return "\n".join(lines + [textwrap.fill(s, 100, break_on_hyphens=False) for s in sentences])
