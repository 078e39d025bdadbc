"""The comparisons as figures for a paper."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle

import pandas as pd
from matplotlib.figure import Figure, SubFigure

from ife.report.dashboard.runs import DAMAGE, Run
from ife.report.dashboard.sweeps import Axis
from ife.report.size_figure import size_figure
from ife.runs.labels import differing_keys, label, mode_name

# Okabe and Ito's. Each comes with a shape, so that colour is never the only cue.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MOST_RUNS = 40  # more could not be read on one page
_LOSS, _DRIFT = "The prime's loss", "Drift"


def comparison_figures(
    runs: Sequence[Run], labels: Sequence[str], axes: Sequence[Axis]
) -> dict[str, Figure]:
    judged = {number: run for number, run in enumerate(runs) if run.summary}
    if len(judged) < 2:
        return {}
    figures = {}
    if len(judged) <= _MOST_RUNS:
        figures["verdicts"] = _verdict_figure(judged, labels)
    swept = [axis for axis in axes if axis.is_numeric and axis.has_line and axis.key != "seed"]
    lines = {p.line for axis in swept[:1] for p in axis.places}
    if 0 < len(lines) <= len(COLOURS) and any(p.run in judged for p in swept[0].places):
        figures["sweep"] = _sweep_figure(runs, swept[0])
    # The slopes of tasks and on norms have other units.
    sized = [
        run
        for run in judged.values()
        if run.settings.get("model.parameters")
        and run.verb_variances
        and not (run.is_task or "norms" in run.record)
    ]
    if len({run.settings["model.parameters"] for run in sized}) > 1 and len(sized) <= _MOST_RUNS:
        figures["size"] = size_figure(_by_size(sized))
    return figures


def _measures(number: int, run: Run) -> Iterator[tuple[object, ...]]:
    """What a panel shows of a run: its title and unit, the estimate, and the value to mark."""
    s = run.summary
    yield (
        number,
        "Priming",
        s["unit"],
        s["priming"],
        s["priming_ci_low"],
        s["priming_ci_high"],
        None,
    )
    for fit in run.lines:
        if fit["statistic"] == s["decides"]:
            unit = f"slope of {s['decides']}" + (", on norms" if "norms" in run.record else "")
            estimate = fit["slope"], fit["ci_low"], fit["ci_high"]
            yield number, fit["condition"], unit, *estimate, s["bound"]
    yield number, _LOSS, "nats a token", s["prime_loss_after"], None, None, s["prime_loss_before"]
    yield number, _DRIFT, "nats a token", s["drift"], None, None, DAMAGE


def _table(runs: dict[int, Run]) -> pd.DataFrame:
    rows = [row for number, run in runs.items() if run.summary for row in _measures(number, run)]
    table = pd.DataFrame(rows, columns=["run", "title", "unit", "y", "low", "high", "mark"])
    table = table.astype(dict.fromkeys(table.columns[3:], float)).dropna(subset="y")
    return table.assign(low=table["y"] - table["low"], high=table["high"] - table["y"])


def _verdict_figure(runs: dict[int, Run], labels: Sequence[str]) -> Figure:
    """Runs that measure the same thing, and are judged by the same rule, share a row of panels."""
    kinds: dict[tuple[object, ...], dict[int, Run]] = defaultdict(dict)
    for number, run in runs.items():
        kinds[run.summary["x"], run.summary["decides"], *run.structures][number] = run
    names = {number: textwrap.fill(labels[number], 46, max_lines=4) for number in runs}
    row = 0.12 + 0.15 * max(name.count("\n") + 1 for name in names.values())
    heights = [0.8 + row * len(some) for some in kinds.values()]
    figure = Figure(figsize=(10, 0.3 + sum(heights)), layout="constrained")
    parts = figure.subfigures(len(kinds), squeeze=False, height_ratios=heights)[:, 0]
    for part, some in zip(parts, kinds.values(), strict=True):
        _draw_verdicts(part, some, [names[number] for number in some])
    figure.supxlabel("Bars are 95% intervals. The dashed line is the bound.", fontsize=9)
    return figure


def _draw_verdicts(part: SubFigure, runs: dict[int, Run], names: Sequence[str]) -> None:
    table = _table(runs)
    measures = table[~table["title"].isin([_LOSS, _DRIFT])].groupby(["title", "unit"], sort=False)
    panels = part.subplots(1, len(measures), sharey=True, squeeze=False)[0]
    for axes, ((title, unit), rows), colour in zip(panels, measures, cycle(("0.2", *COLOURS))):
        y = rows["run"].map(list(runs).index)
        axes.errorbar(rows["y"], y, xerr=(rows["low"], rows["high"]), fmt="o", ms=4, color=colour)
        axes.axvline(0, color="0.4", linewidth=0.8)
        axes.vlines(rows["mark"], y - 0.5, y + 0.5, color="0.4", linestyle="--", linewidth=0.8)
        axes.set(title=title, xlabel=unit, ylim=(len(runs) - 0.5, -0.5))
        axes.locator_params("x", nbins=4)
    panels[0].set_yticks(range(len(runs)), names)
    verdicts = [
        run.summary["verdict"] + ("\n(earlier rule)" if run.summary["is_earlier"] else "")
        for run in runs.values()
    ]
    panels[-1].secondary_yaxis("right").set_yticks(range(len(runs)), verdicts, fontweight="bold")


def _sweep_figure(runs: Sequence[Run], axis: Axis) -> Figure:
    places = pd.DataFrame(axis.places).astype({"x": float}).sort_values("x")
    table = places.merge(_table(dict(enumerate(runs))))
    is_training = table["title"].isin([_LOSS, _DRIFT])
    table = table.iloc[is_training.argsort(kind="stable")]
    measures = table.groupby(["title", "unit"], sort=False)
    height = -(-len(measures) // 3)
    figure = Figure(figsize=(10, 0.9 + 2.5 * height), layout="constrained")
    looks = dict(zip(places["line"].unique(), zip(COLOURS, "osD^v*P", strict=True), strict=False))
    ticks = places.dropna().drop_duplicates("x")
    room = (ticks["x"].max() - ticks["x"].min()) / 20
    diverged = places[[runs[number].status == "diverged" for number in places["run"]]].dropna()
    for number, ((title, unit), rows) in enumerate(measures, 1):
        axes = figure.add_subplot(height, 3, number, title=title, xlabel=axis.key, ylabel=unit)
        for line, own in rows.groupby("line", sort=False):
            (colour, marker), points = looks[line], own.dropna(subset="x")
            bars = points["low"], points["high"]
            axes.errorbar(points["x"], points["y"], bars, fmt=marker, ms=4, color=colour, lw=1)
            means = points.groupby("x")[["y", "mark"]].mean()
            axes.plot(means["y"], marker=marker, ms=0.1, color=colour, lw=1, label=line)
            axes.plot(means["mark"], ":", color=colour if title == _LOSS else "0.4", lw=1)
            if len(concat := own[own["x"].isna()]):
                axes.axhline(concat["y"].mean(), color=colour, linestyle="--", linewidth=1)
        damaged = rows[[runs[run].summary["is_damaged"] for run in rows["run"]]]
        if len(damaged):  # an empty line that is not clipped would upset the layout
            axes.plot(
                damaged["x"], damaged["y"], "o", ms=11, mfc="none", mec="#B00020", clip_on=False
            )
        for x, line in zip(diverged["x"], diverged["line"], strict=True):
            place = axes.get_xaxis_transform()
            axes.text(
                x, 0.3, "diverged", c=looks[line][0], rotation=90, ha="center", transform=place
            )
        axes.axhline(0, color="0.4", linewidth=0.8)
        axes.set_xticks(ticks["x"], ticks["tick"], rotation=45, ha="right")
        axes.set_xlim(ticks["x"].min() - room, ticks["x"].max() + room)
    if len(looks) > 1:
        named = {line.get_label(): line for axes in figure.axes for line in axes.lines}
        lines = [line for line in looks if line in named]
        figure.legend(
            list(map(named.__getitem__, lines)),
            lines,
            loc="outside upper center",
            markerscale=40,
            frameon=False,
        )
    left_out = len(runs) - len({*table["run"], *diverged["run"]})
    figure.supxlabel(
        "A point is a run, with its 95% interval. Dashed: concat. Dotted: the bound, the loss "
        f"before training, or a drift of {DAMAGE}.\nA ring marks a run with more drift than that."
        + (f" Left out, with no result or no place here: {left_out} of the runs." * bool(left_out)),
        fontsize=9,
    )
    return figure


def _by_size(runs: Sequence[Run]) -> pd.DataFrame:
    alike = defaultdict(list)
    for run in runs:
        alike[run.settings.get("model.name", ""), mode_name(run.settings)].append(run)
    corpora = ["corpus.name"] * (len({run.settings["corpus.name"] for run in runs}) > 1)
    parts = []
    for (model, mode), some in alike.items():
        keys = list(dict.fromkeys(corpora + differing_keys([run.settings for run in some])))
        for run in some:
            note = label(run.settings, keys) if keys else ""
            size = run.settings["model.parameters"]
            parts.append(run.fits.assign(model=model, mode=mode, note=note, parameters=size))
    return pd.concat(parts)
