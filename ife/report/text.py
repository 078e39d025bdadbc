"""The results as they are read, in a terminal or on the page."""

import textwrap
from collections.abc import Sequence

import pandas as pd

from ife.analysis.fitting import stars
from ife.analysis.results import Results
from ife.records import ALONE
from ife.report.opening import Opening

_MOST_ROWS = 24


def interval(low: float, high: float) -> str:
    return "none" if pd.isna(low) else f"[{low:+.3f}, {high:+.3f}]"


def _p(p: float) -> str:
    return "" if pd.isna(p) else f"{p:.4f}" if p >= 0.0001 else "<0.0001"


def opening_lines(opening: Opening) -> str:
    width = max(len(name) for name, _ in opening.example) + 1
    example = "\n".join(f"  {name + ':':{width}} {text}" for name, text in opening.example)
    return "\n".join(
        [paragraphs([opening.question]), example, paragraphs([opening.terms], [opening.answer])]
    )


def readable_factors(results: Results) -> dict[str, pd.DataFrame]:
    """By the name of the file that has them in full."""
    if not (results.factors and results.by_factor):
        return {}
    effects, contrasts, conditions = results.by_factor

    def with_interval(table: pd.DataFrame, column: str) -> dict[str, list[str]]:
        intervals = list(map(interval, table["ci_low"], table["ci_high"], strict=True))
        return {column: [f"{value:+.3f}" for value in table[column]], "95% interval": intervals}

    means = {f"after {name}": effects[f"after_{name}"].map("{:.3f}".format) for name in conditions}
    tables = {
        "effects.csv": effects[["factor", "level", "items"]].assign(
            **means, **with_interval(effects, "priming")
        ),
        "contrasts.csv": contrasts[["factor", "contrast"]].assign(
            **with_interval(contrasts, "estimate"), p=list(map(_p, contrasts["p"]))
        ),
    }
    return {name: table for name, table in tables.items() if len(table)}


def first_rows(table: pd.DataFrame, file: str) -> str:
    rest = f"\n{file} has {len(table) - _MOST_ROWS:,} more rows." * (len(table) > _MOST_ROWS)
    return str(table.head(_MOST_ROWS).to_string(index=False)) + rest


def readable_fits(results: Results, deciding: bool) -> pd.DataFrame:
    """Either the fits whose intervals allow for verbs and sets, or the others."""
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
        if (statistic in results.effects["variance"]) == deciding
        for condition, fit in by_condition.items()
    )


def readable_variance(results: Results) -> pd.DataFrame:
    rows = []
    for statistic, by_condition in results.effects["variance"].items():
        for condition, parts in by_condition.items():
            sources = {name: parts[name] for name in ("verbs", "sets", "residual")}
            shares = {k: f"{v / (sum(sources.values()) or 1):.0%}" for k, v in sources.items()}
            rows.append({"statistic": statistic, "condition": condition, **shares})
    return pd.DataFrame(rows)


def about_slopes(results: Results) -> list[str]:
    """What follows the verdict: the other slopes, and what is held fixed."""
    lines, verdict, sentences = results.lines, results.verdict, []
    if "net" in lines and verdict.net.conditions and verdict.net.words != verdict.words:
        sentences.append(verdict.net.words)
    for fit in lines.get(ALONE, {}).values():
        sentences.append(
            f"After the verb alone, the slope is {fit.slope:+.3f} "
            f"{interval(fit.ci_low, fit.ci_high)}."
        )
    if verdict.conditions:
        held = ", ".join(results.effects["controls"]) or "nothing but the targets"
        sentences.append(f"The intervals are 95%, and the slopes hold {held} fixed.")
    return sentences


def as_in_the_paper(results: Results) -> list[str]:
    slopes = [f"{c} {fit.slope:+.3f}" for c, fit in results.lines.get("published", {}).items()]
    sentence = (
        f"With the paper's statistic (published), this run's slopes are {' and '.join(slopes)}."
    )
    return [sentence] if len(slopes) == 2 and "controlled" in results.lines else []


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


def paragraphs(*groups: Sequence[str]) -> str:
    return "\n\n".join(summary(pd.DataFrame(), sentences) for sentences in groups if sentences)
