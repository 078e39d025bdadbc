"""The findings of the two studies that go by layer and position: probes and the vector map."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ife.report import text
from ife.report.findings import Findings
from ife.report.panels import Panel, probe_panels, vector_panels

_PROBE_LABELS = {
    "binary": "Accuracy at telling the target's structure.",
    "continuous": "Mean absolute error, in nats, on the target's log-prob minus its twin's.",
    "prime": "Accuracy at telling the prime's structure.",
}
_MOST_NUMBERED_LAYERS = 40


def probe_findings(table: pd.DataFrame, split: dict[str, Any]) -> Findings:
    true = table[~table["control"]]
    signed = table["score"].where(table["label"] != "continuous", -table["score"])
    cells = [table[name] for name in ("label", "probe", "control", "position")]
    best = table.loc[signed.groupby(cells, sort=False).idxmax()]
    wide = best.pivot(index=["label", "probe", "control"], columns="position", values="score")
    wide = wide[table["position"].unique()].round(3).rename_axis(columns=None).reset_index()
    words = [
        f"Each probe's score at its best layer, on {split['test']['sentences']:,} sentences whose "
        "target verbs it had not met: accuracy, or for continuous the mean absolute error. "
        "The best of many layers lies above chance, as the shuffled control shows."
    ]
    panels = probe_panels(table)
    return Findings(
        headline=f"binary probe up to {true.loc[true['label'] == 'binary', 'score'].max():.2f}",
        summary=text.summary(wide, words),
        tables={"probes": table},
        drawings={f"probes_{label}": partial(heat_map_figure, panels[label]) for label in panels},
        sections={},
        numbers={
            f"probes/{r.label}/{r.probe}/{r.position}/best{'_control' * r.control}": r.score
            for r in best.itertuples()
        },
        template="heat_maps.html",
        page_values={
            "words": words,
            "best": wide,
            "captions": {f"probes_{label}": meaning for label, meaning in _PROBE_LABELS.items()},
        },
    )


def vector_map_findings(table: pd.DataFrame, structures: Sequence[str]) -> Findings:
    best = table[~table["control"]].nlargest(5, "effect").filter(regex="^(?!control|positive)")
    top, chance = best.iloc[0], table.loc[table["control"], "effect"].abs().max()
    headline = (
        f"priming up to {top['effect']:+.3f}, at layer {top['layer']}, position {top['position']}"
    )
    measured, other = structures
    meaning = (
        f"The {measured} share with a {measured} prime's vector, minus that with a {other} prime's."
    )
    words = [meaning, f"The largest effect of a random vector, of either sign, is {chance:.3f}."]
    if "positive_effect" in table:
        sure = table.loc[table["positive_effect"].idxmax()]
        words.append(
            f"The positive control, the mean {measured} state minus the mean {other} state, primes "
            f"by up to {sure['positive_effect']:+.3f}, at layer {sure['layer']}, position "
            f"{sure['position']}."
        )
    return Findings(
        headline=headline,
        summary=text.summary(best.round(4), words),
        tables={"vector_map": table},
        drawings={"vector_map": partial(heat_map_figure, vector_panels(table)["effect"])},
        sections={},
        numbers={
            f"vector_map/best/{key}": value for key, value in best.to_dict("records")[0].items()
        },
        template="heat_maps.html",
        page_values={"words": words, "best": best, "captions": {"vector_map": meaning}},
    )


def heat_map_figure(panels: Sequence[Panel]) -> Figure:
    layers, positions = panels[0].cells.shape
    size = (
        max(7, 1.2 + len(panels) * (0.5 * positions + 0.3)),
        2 + 0.2 * min(layers, _MOST_NUMBERED_LAYERS),
    )
    figure = Figure(figsize=size, layout="constrained")
    all_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, panel in zip(all_axes, panels, strict=True):
        colours = {
            "cmap": "RdBu_r" if panel.is_signed else "cividis",
            "vmin": panel.low,
            "vmax": panel.high,
        }
        image = axes.imshow(panel.cells, origin="lower", aspect="auto", **colours)
        axes.set_xticks(range(positions), panel.cells.columns, rotation=35, ha="right")
        axes.set_yticks(range(layers), panel.cells.index)
        axes.set(title=panel.title, xlabel="position")
        for row, column, value in _numbered(panel):
            brightness = sum(image.cmap(image.norm(value))[:3]) / 3
            style = {"ha": "center", "va": "center", "fontsize": 6.5}
            written = f"{value:.3f}" if panel.is_signed else f"{value:.2f}"
            axes.text(column, row, written, style, color="white" if brightness < 0.45 else "black")
    all_axes[0].set_ylabel("layer")
    figure.colorbar(image, ax=all_axes, label=panels[0].unit, aspect=40)
    return figure


def _numbered(panel: Panel) -> Iterator[tuple[int, int, float]]:
    if len(panel.cells) <= _MOST_NUMBERED_LAYERS:
        for row, column in product(*map(range, panel.cells.shape)):
            yield row, column, panel.cells.iat[row, column]
