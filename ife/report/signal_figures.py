"""Where in the target a prime's effect lies, and which of its error signals go with it."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ife.records import SCORING_TOLERANCE
from ife.report.drawing import COLOURS, MARKERS, shortened

_MOST_POINTS = 600
_MOST_SIGNALS = 12
_BY_LAYER = "gradient_norm_layer_"


def region_figure(effects: pd.DataFrame) -> Figure:
    structures = effects.groupby("target_structure", sort=False)
    figure = Figure(figsize=(max(5.5, 4.2 * len(structures)), 3.6), layout="constrained")
    panels = figure.subplots(1, len(structures), sharey=True, squeeze=False)[0]
    for axes, (structure, rows), colour in zip(panels, structures, COLOURS, strict=False):
        margins = rows["ci_high"] - rows["effect"] if "ci_high" in rows else None
        axes.bar(range(len(rows)), rows["effect"], yerr=margins, color=colour)
        axes.set_xticks(range(len(rows)), map(shortened, rows["region"]), rotation=25, ha="right")
        axes.axhline(0, color="0.3", linewidth=0.8)
        if len(structures) > 1:
            axes.set_title(f"{structure} targets: {rows['effect'].sum():+.3f} in all")
    contrast = "congruent minus incongruent" if len(structures) > 1 else "primed minus unprimed"
    panels[0].set_ylabel(f"Log-prob, {contrast}")
    return figure


def error_signal_figure(primes: pd.DataFrame) -> Figure:
    named = [name for name in primes if "surprisal" in name or name == "gradient_norm"]
    named = [name for name in named if primes[name].any()]  # not a region of baselines alone
    signals = sorted(named, key=lambda name: name.startswith("surprisal_"))[:_MOST_SIGNALS]
    layers = [name for name in primes if name.startswith(_BY_LAYER)]
    count = len(signals) + bool(layers)
    rows, columns = -(-count // 4), min(count, 4)
    figure = Figure(figsize=(2.7 * columns, 2.5 * rows + 0.5), layout="constrained")
    panels = [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
    structures = primes.groupby("prime_structure", sort=False)
    for (structure, own), colour, marker in zip(structures, COLOURS, MARKERS, strict=False):
        drawn = own.iloc[:: -(-len(own) // _MOST_POINTS)]
        for axes, name in zip(panels, signals, strict=False):
            if np.ptp(own[name]) > SCORING_TOLERANCE:
                label = f"{structure}: r = {_correlation(own, name):+.2f}"
                style = {"s": 7, "color": colour, "marker": marker, "alpha": 0.5, "lw": 0}
                axes.scatter(drawn[name], drawn["effect"], label=label, **style)  # type: ignore[arg-type]
                _add_legend(axes)
            axes.set_xlabel(name.replace("surprisal_", "surprisal: ").replace("_", " "))
        if layers:
            by_layer = [_correlation(own, name) for name in layers]
            panels[-1].plot(by_layer, color=colour, marker=marker, markersize=3, label=structure)
            panels[-1].set(xlabel="layer", ylabel="r of gradient norm and effect")
            _add_legend(panels[-1])
    for axes in panels[: len(signals) : columns]:
        axes.set_ylabel("The prime's effect")
    return figure


def _add_legend(axes: Axes) -> None:
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False, borderpad=0, fontsize=8)


def _correlation(primes: pd.DataFrame, signal: str) -> float:
    if np.ptp(primes["effect"]) < SCORING_TOLERANCE or not np.ptp(primes[signal]):
        return 0.0
    return float(primes["effect"].corr(primes[signal]))
