"""The figure of an ordinary priming experiment: the conditions' means, and priming by factor."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ife.analysis.results import Results
from ife.report.drawing import COLOURS, MARKERS, shortened
from ife.text_file import looks_like_sentence

_MOST_LEVELS, _MOST_ROWS = 60, 6
_STYLES = (*zip(COLOURS, MARKERS, strict=True), ("0.45", "^"), ("#009E73", "D"), ("#CC79A7", "v"))


def factor_figure(results: Results) -> Figure:
    assert results.by_factor
    effects, _, conditions = results.by_factor
    if not results.factors:  # the same interval as in the text
        whole = results.priming
        bounds = {"priming": whole.mean, "ci_low": whole.ci_low, "ci_high": whole.ci_high}
        effects = effects.assign(**bounds).astype(dict.fromkeys(bounds, float))
    factors = list(effects.groupby("factor", sort=False))[:_MOST_ROWS]
    heights = [0.9 + 0.25 * np.clip(len(rows), 4, _MOST_LEVELS / 2) for _, rows in factors]
    figure = Figure(figsize=(8.6, 1.1 + sum(heights)), layout="constrained")
    panels = figure.subplots(len(factors), 2, squeeze=False, sharex="col", height_ratios=heights)
    for (factor, rows), (means, priming) in zip(factors, panels, strict=True):
        for number, name in enumerate(conditions):
            offset = 0.5 * (number - (len(conditions) - 1) / 2) / len(conditions)
            style = _STYLES[number % len(_STYLES)]
            _points(means, rows, f"after_{name}", f"after_{name}_", offset, *style, shortened(name))
        _points(priming, rows, "priming", "", 0, "0.1", "o", None)
        priming.axvline(0, color="0.5", ls="--", lw=1)
        # Figures go to W&B, and a user's sentences must not.
        labels = [
            f"level {n}"
            if any(map(looks_like_sentence, parts))
            else ", ".join(map(shortened, parts))
            for n, parts in enumerate(rows["level"].str.split(":"), 1)
        ]
        for axes in (means, priming):
            axes.set(ylim=(len(rows) - 0.5, -0.5), yticks=[])
        if len(rows) <= _MOST_LEVELS:
            means.set_yticks(range(len(rows)), labels)
        means.set_ylabel(factor.replace(":", " and "))
    panels[-1, 0].set_xlabel(results.axes.y)
    panels[-1, 1].set_xlabel(
        "Priming" if results.is_task else "Priming: after {} minus after {}".format(*conditions)
    )
    legend = panels[0, 0].get_legend_handles_labels()
    figure.legend(*legend, title="Prime", loc="outside lower center", ncols=5, frameon=False)
    return figure


def _points(
    axes: Axes,
    rows: pd.DataFrame,
    column: str,
    prefix: str,
    offset: float,
    colour: str,
    marker: str,
    label: str | None,
) -> None:
    places = np.arange(len(rows)) + offset
    axes.hlines(places, rows[f"{prefix}ci_low"], rows[f"{prefix}ci_high"], color=colour, lw=1.3)
    size = 5 if len(rows) < 15 else 3
    axes.plot(rows[column], places, marker, color=colour, markersize=size, label=label)
