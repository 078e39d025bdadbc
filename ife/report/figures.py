"""The paper's figures, saved as PDF and PNG."""

import warnings
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from ife.analysis.fitting import band_half_width, stars
from ife.analysis.results import Results, value_column

_COLOURS, _MARKERS = ("#0072B2", "#D55E00"), ("o", "s")  # safe for colour-blind readers
_MOST_LABELLED_POINTS = 36
_MOST_LABELLED_BARS = 250
_PANEL_TITLES = {"published": "Published statistic", "adjusted": "Adjusted for targets"}


def save_figures(results: Results, title: str, folder: Path) -> dict[str, Path]:
    """Returns each figure's PNG file by name."""
    folder.mkdir(exist_ok=True)
    with mpl.rc_context(), warnings.catch_warnings():
        # Users' words are not TeX, and journals refuse Type 3 fonts.
        mpl.rcParams.update({"text.parse_math": False, "pdf.fonttype": 42, "font.size": 9})
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figures = {"prime_bias": prime_bias_figure(results)} if results.lines else {}
        figures["verb_bias"] = verb_bias_figure(results)
        for name, figure in figures.items():
            figure.suptitle(title, fontsize=11, wrap=True)
            figure.savefig(folder / f"{name}.png", dpi=200)
            figure.set_layout_engine("none")  # laid out once, for both formats
            figure.savefig(folder / f"{name}.pdf")
    return {name: folder / f"{name}.png" for name in figures}


def prime_bias_figure(results: Results) -> Figure:
    statistics = [statistic for statistic in _PANEL_TITLES if statistic in results.lines]
    figure = Figure(figsize=(5.2 * len(statistics), 5.4), layout="constrained")
    panels = figure.subplots(1, len(statistics), sharey=True, squeeze=False)[0]
    for axes, statistic in zip(panels, statistics, strict=True):
        _draw_panel(axes, results, statistic)
    panels[0].set_ylabel(f"Prime bias: {results.structures[0]} share of the targets")
    return figure


def verb_bias_figure(results: Results) -> Figure:
    groups = results.groups.sort_values("bias")
    width = max(4, 1.5 + 0.24 * min(len(groups), _MOST_LABELLED_BARS))
    figure = Figure(figsize=(width, 3.6), layout="constrained")
    axes = figure.subplots()
    places = np.arange(len(groups))
    axes.bar(places, groups["bias"], color=_COLOURS[0])
    axes.axhline(0.5, color="0.4", linestyle=":", linewidth=1)
    if len(groups) <= _MOST_LABELLED_BARS:
        labels = [_label(group) for group in groups["group"]]
        axes.set_xticks(places, labels, rotation=50, ha="right", rotation_mode="anchor")
    axes.set(xlim=(-0.8, len(groups) - 0.2), ylim=(0, 1))
    axes.set_ylabel(f"Verb bias: unprimed {results.structures[0]} share")
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def _draw_panel(axes: Axes, results: Results, statistic: str) -> None:
    bias = results.groups["bias"].to_numpy()
    margin = 0.04 * np.ptp(bias)
    span = np.linspace(bias.min() - margin, bias.max() + margin, 50)
    lines = results.lines[statistic]
    for (condition, fit), colour, marker in zip(lines.items(), _COLOURS, _MARKERS, strict=True):
        line, band = fit.intercept + fit.slope * span, band_half_width(fit, bias, span)
        axes.fill_between(span, line - band, line + band, color=colour, alpha=0.15, linewidth=0)
        axes.plot(span, line, color=colour)
        label = (
            f"{condition}: slope {fit.slope:+.3f}{stars(fit.p)} "
            f"[{fit.ci_low:+.3f}, {fit.ci_high:+.3f}], R² {fit.r2:.2f}"
        )
        values = results.groups[value_column(statistic, condition)]
        axes.scatter(bias, values, s=18, color=colour, marker=marker, label=label, zorder=3)

    unprimed = next(iter(results.lines["unprimed"].values()))  # the same in both conditions
    if statistic == "published":
        slope, reference = unprimed.slope, unprimed.intercept + unprimed.slope * span
    else:  # with target effects removed, no priming is a level line
        slope, reference = 0, np.full_like(span, unprimed.intercept + unprimed.slope * bias.mean())
    axes.plot(span, reference, color="0.35", linestyle="--", label=f"unprimed: slope {slope:+.3f}")

    axes.set_xlim(span[0], span[-1])
    axes.set_xlabel(f"Verb bias: unprimed {results.structures[0]} share of the prime's verb")
    axes.spines[["top", "right"]].set_visible(False)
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
            place, 1.06, _label(group), transform=above, rotation=90, ha="center", va="bottom"
        )


def _label(group: str) -> str:
    return group if len(group) <= 16 else f"{group[:15]}…"
