"""The paper's figures."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from ife.analysis.fitting import stars
from ife.analysis.results import Results, value_column
from ife.records import ALONE
from ife.report.drawing import COLOURS, MARKERS, shortened

_MOST_LABELLED_POINTS = 36
_BARS_IN_A_ROW, _MOST_ROWS = 50, 5
_PANEL_TITLES = {
    "controlled": "Controlled",
    "net": "Net: minus the verb alone, or the control",
    "published": "Published, as in the paper",
}


def prime_bias_figure(results: Results) -> Figure:
    statistics = [statistic for statistic in _PANEL_TITLES if statistic in results.lines]
    figure = Figure(figsize=(max(5.2, 4.6 * len(statistics)), 5.4), layout="constrained")
    panels = figure.subplots(1, len(statistics), squeeze=False)[0]
    for axes, statistic in zip(panels, statistics, strict=True):
        if statistic == "net":
            axes.axhline(0, color="0.35", ls="--")
        elif axes is not panels[0]:
            axes.sharey(panels[0])
        axes.set_ylabel(results.axes.y + ", net" * (statistic == "net"))
        _draw_panel(axes, results, statistic)
    return figure


def verb_bias_figure(results: Results) -> Figure:
    """A long list of verbs wraps into rows, so that their names can be read."""
    groups = results.groups
    groups = groups.assign(bias=groups.get("model_bias", groups["bias"])).sort_values("bias")
    is_labelled = len(groups) <= _BARS_IN_A_ROW * _MOST_ROWS
    rows = -(-len(groups) // _BARS_IN_A_ROW) if is_labelled else 1
    in_a_row = -(-len(groups) // rows)
    width = np.clip(1.5 + 0.2 * in_a_row, 4, 11.5)
    figure = Figure(figsize=(width, 1.8 + 1.8 * rows), layout="constrained")
    for row, axes in enumerate(figure.subplots(rows, squeeze=False)[:, 0]):
        some = groups[row * in_a_row :][:in_a_row]
        axes.bar(range(len(some)), some["bias"], color=COLOURS[0])
        axes.axhline(0.5, color="0.4", linestyle=":", linewidth=1)
        if is_labelled:
            labels = map(shortened, some["group"])
            axes.set_xticks(
                range(len(some)), labels, rotation=50, ha="right", rotation_mode="anchor"
            )
        axes.set(xlim=(-0.8, in_a_row - 0.2), ylim=(0, 1))
    label = "The model's verb bias" if "norms" in results.effects else results.axes.x
    figure.supylabel(label, fontsize="medium")
    return figure


def _draw_panel(axes: Axes, results: Results, statistic: str) -> None:
    bias = results.groups["bias"].to_numpy()
    margin = 0.04 * np.ptp(bias)
    span = np.array([bias.min() - margin, bias.mean(), bias.max() + margin])
    is_crowded = len(bias) > _MOST_LABELLED_POINTS
    shown = [statistic, ALONE] if statistic == "controlled" else [statistic]
    lines = [(s, *each) for s in shown for each in results.lines.get(s, {}).items()]
    styles = zip((*COLOURS, "#009E73"), (*MARKERS, "^"), strict=True)
    for (name, condition, fit), (colour, marker) in zip(lines, styles, strict=False):
        line, band = fit.intercept + fit.slope * span, (fit.ci_high - fit.slope) * (span - span[1])
        axes.fill_between(span, line - band, line + band, color=colour, alpha=0.2, linewidth=0)
        axes.plot(span, line, color=colour, zorder=4)
        label = (
            f"{condition}: slope {fit.slope:+.3f}{stars(fit.p)} "
            f"[{fit.ci_low:+.3f}, {fit.ci_high:+.3f}], R² {fit.r2:.2f}"
        )
        values = results.groups[value_column(name, condition)]
        size, alpha = (10, 0.55) if is_crowded else (22, 1)
        axes.scatter(bias, values, size, colour, marker=marker, alpha=alpha, lw=0, label=label)

    if "unprimed" in results.lines and statistic != "net":
        unprimed = next(iter(results.lines["unprimed"].values()))  # the same in both conditions
        # With target effects removed, no priming is a level line.
        slope = unprimed.slope if statistic == "published" else 0
        reference = unprimed.intercept + unprimed.slope * span[1] + slope * (span - span[1])
        axes.plot(span, reference, color="0.35", ls="--", label=f"unprimed: slope {slope:+z.3f}")

    axes.set_xlim(span[0], span[-1])
    axes.set_xlabel(results.axes.x)
    axes.legend(
        title=_PANEL_TITLES[statistic],
        title_fontproperties={"weight": "bold"},
        loc="upper center",
        bbox_to_anchor=(0.5, -0.13),
        frameon=False,
    )
    if not is_crowded:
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
