"""The paper's figures."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from ife.analysis.fitting import band_half_width, stars
from ife.analysis.results import Results, value_column
from ife.report.drawing import COLOURS, MARKERS, shortened

_MOST_LABELLED_POINTS = 36
_MOST_LABELLED_BARS = 250
_PANEL_TITLES = {"published": "Published statistic", "adjusted": "Adjusted statistic"}


def prime_bias_figure(results: Results) -> Figure:
    statistics = [statistic for statistic in _PANEL_TITLES if statistic in results.lines]
    figure = Figure(figsize=(5.2 * len(statistics), 5.4), layout="constrained")
    panels = figure.subplots(1, len(statistics), sharey=True, squeeze=False)[0]
    for axes, statistic in zip(panels, statistics, strict=True):
        _draw_panel(axes, results, statistic)
    panels[0].set_ylabel(results.axes.y)
    return figure


def verb_bias_figure(results: Results) -> Figure:
    groups = results.groups
    groups = groups.assign(bias=groups.get("model_bias", groups["bias"])).sort_values("bias")
    width = max(4, 1.5 + 0.24 * min(len(groups), _MOST_LABELLED_BARS))
    figure = Figure(figsize=(width, 3.6), layout="constrained")
    axes = figure.subplots()
    places = np.arange(len(groups))
    axes.bar(places, groups["bias"], color=COLOURS[0])
    axes.axhline(0.5, color="0.4", linestyle=":", linewidth=1)
    if len(groups) <= _MOST_LABELLED_BARS:
        labels = [shortened(group) for group in groups["group"]]
        axes.set_xticks(places, labels, rotation=50, ha="right", rotation_mode="anchor")
    axes.set(xlim=(-0.8, len(groups) - 0.2), ylim=(0, 1))
    axes.set_ylabel("The model's verb bias" if "norms" in results.effects else results.axes.x)
    return figure


def _draw_panel(axes: Axes, results: Results, statistic: str) -> None:
    bias = results.groups["bias"].to_numpy()
    margin = 0.04 * np.ptp(bias)
    span = np.linspace(bias.min() - margin, bias.max() + margin, 50)
    lines = results.lines[statistic]
    for (condition, fit), colour, marker in zip(lines.items(), COLOURS, MARKERS, strict=False):
        line, band = fit.intercept + fit.slope * span, band_half_width(fit, bias, span)
        axes.fill_between(span, line - band, line + band, color=colour, alpha=0.15, linewidth=0)
        axes.plot(span, line, color=colour)
        label = (
            f"{condition}: slope {fit.slope:+.3f}{stars(fit.p)} "
            f"[{fit.ci_low:+.3f}, {fit.ci_high:+.3f}], R² {fit.r2:.2f}"
        )
        values = results.groups[value_column(statistic, condition)]
        axes.scatter(bias, values, s=18, color=colour, marker=marker, label=label, zorder=3)

    if "unprimed" in results.lines:
        unprimed = next(iter(results.lines["unprimed"].values()))  # the same in both conditions
        # With target effects removed, no priming is a level line.
        slope = unprimed.slope if statistic == "published" else 0
        reference = unprimed.intercept + unprimed.slope * bias.mean() + slope * (span - bias.mean())
        axes.plot(span, reference, color="0.35", ls="--", label=f"unprimed: slope {slope:+.3f}")

    axes.set_xlim(span[0], span[-1])
    axes.set_xlabel(results.axes.x)
    axes.legend(
        title=_PANEL_TITLES[statistic],
        title_fontproperties={"weight": "bold"},
        loc="upper center",
        bbox_to_anchor=(0.5, -0.13),
        frameon=False,
    )
    if len(bias) <= _MOST_LABELLED_POINTS:
        _label_verbs(axes, results, span)


def _label_verbs(axes: Axes, results: Results, span: NDArray[np.float64]) -> None:
    """A verb's two points share their x, so one label above the panel serves both."""
    groups = results.groups.sort_values("bias")
    gaps = np.arange(len(groups)) * np.ptp(span) / _MOST_LABELLED_POINTS
    # The places nearest to the points that keep the labels a gap apart and over the panel.
    nearest = isotonic_regression(groups["bias"].to_numpy() - gaps).x
    places = nearest.clip(span[0], span[-1] - gaps[-1]) + gaps
    above = axes.get_xaxis_transform()
    for group, bias, place in zip(groups["group"], groups["bias"], places, strict=True):
        guide = [bias, bias, place], [0, 1, 1.05]
        axes.plot(*guide, transform=above, color="0.85", lw=0.6, clip_on=False, zorder=0)
        axes.text(
            place, 1.06, shortened(group), transform=above, rotation=90, ha="center", va="bottom"
        )


def norms_figure(results: Results) -> Figure:
    groups, agreement = results.groups, results.effects["norms"]
    figure = Figure(figsize=(5.2, 4.8), layout="constrained")
    axes = figure.subplots()
    axes.scatter(groups["bias"], groups["model_bias"], s=18, color=COLOURS[0])
    if len(groups) <= _MOST_LABELLED_POINTS:
        for row in groups.itertuples():
            place = row.bias, row.model_bias
            axes.annotate(shortened(row.group), place, (4, 2), textcoords="offset points")
    axes.margins(x=0.12)
    axes.set(xlabel=results.axes.x, ylabel="The model's verb bias")
    axes.set_title(f"n = {agreement['n']} verbs, r = {agreement['r']:.2f}")
    return figure
