"""Slopes against model size, beside the paper's."""

from importlib.resources import files
from itertools import cycle, starmap

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ife.records import ALONE
from ife.report.drawing import COLOURS, MARKERS

_TITLES = {"controlled": "Controlled", ALONE: "The verb alone", "net": "Net of the verb alone"}
_IN_CONTEXT = "concat"
_RUN = ["model", "mode", "note"]
# With no priming at all, the paper's design gives this slope.
_DESIGNS_SHARE = -1 / 21
# That of davinci-002 is not public.
_PAPERS_SIZES = {
    "gpt2": 124e6,
    "gpt2-medium": 355e6,
    "gpt2-large": 774e6,
    "Llama-2-7b-hf": 6.74e9,
    "Llama-2-7b-chat-hf": 6.74e9,
    "Llama-2-13b-hf": 13.0e9,
}


def size_figure(table: pd.DataFrame) -> Figure:
    """A panel for each statistic. Runs in other modes than concat stand apart, on the right.

    `table` has a row for each run, statistic and condition, with the columns model, parameters,
    mode, statistic, condition, slope, ci_low and ci_high, and perhaps a `note` that tells apart
    runs of one model and mode. The models stand in order of size, evenly spaced, since on a true
    scale those of nearly one size would hide each other.
    """
    table = table[table["statistic"].isin(_TITLES)].dropna(subset="slope")
    statistics = [statistic for statistic in _TITLES if statistic in set(table["statistic"])]
    table = table.assign(model=table["model"].str.rpartition("/")[2], is_papers=False)
    table = pd.concat(
        [table, _papers_slopes().merge(table[["statistic", "condition"]].drop_duplicates())]
    )
    table = table.assign(is_apart=table["mode"] != _IN_CONTEXT, note=table.get("note"))
    table = table.fillna({"note": ""})
    columns = table.drop_duplicates(_RUN).sort_values(["is_apart", "parameters"])
    table = table.merge(columns[_RUN].assign(place=range(len(columns))))

    size = max(7, 1 + 0.62 * len(columns)), 1.6 + 2.2 * len(statistics)
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(len(statistics), sharex=True, sharey=True, squeeze=False)[:, 0]
    for axes, statistic in zip(panels, statistics, strict=True):
        _draw_slopes(axes, table[table["statistic"] == statistic])
        axes.axhline(0, color="0.4", linestyle=":", linewidth=1)
        axes.axvspan((~columns["is_apart"]).sum() - 0.5, len(columns) - 0.5, fc="0.93", zorder=0)
        axes.set(ylabel="Slope", xlim=(-0.5, len(columns) - 0.5))
        axes.set_title(_TITLES[statistic], loc="left", fontweight="bold")
    names = starmap(_name, columns[["model", "parameters", "mode", "note"]].itertuples(index=False))
    panels[-1].set_xticks(range(len(columns)), list(names), rotation=45, ha="right")
    panels[-1].set_xlabel(
        "Models in order of size. Bars are 95% intervals.\n"
        "The paper's slopes are those of its pronoun corpus, without its design's share of -1/21."
    )
    return figure


def _draw_slopes(axes: Axes, table: pd.DataFrame) -> None:
    conditions = table.groupby("condition", sort=False)
    looks = list(zip(COLOURS, MARKERS, strict=True)) if len(conditions) > 1 else [("0.2", "D")]
    for side, ((condition, rows), (colour, marker)) in enumerate(zip(conditions, cycle(looks))):
        shift = 0.2 * (side - (len(conditions) - 1) / 2)
        ours, papers = rows[~rows["is_papers"]], rows[rows["is_papers"]]
        bars = ours["slope"] - ours["ci_low"], ours["ci_high"] - ours["slope"]
        x, label = ours["place"] + shift, str(condition)
        axes.errorbar(x, ours["slope"], bars, fmt=marker, color=colour, ms=4, lw=1, label=label)
        if len(papers):
            x, label = papers["place"] + 2.6 * shift, f"{condition}, paper"
            axes.plot(x, papers["slope"], marker, color=colour, mfc="none", ms=5, label=label)
    if len(conditions) > 1:
        axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=4, frameon=False)


def _papers_slopes() -> pd.DataFrame:
    with (files("ife.report.dashboard") / "paper.csv").open() as source:
        paper = pd.read_csv(source, comment="#").rename(columns={"study": "mode"})
    paper = paper[(paper["mode"] == _IN_CONTEXT) & (paper["corpus"] == "pronoun")]
    return paper.assign(
        parameters=paper["model"].map(_PAPERS_SIZES),
        slope=paper["slope"] - _DESIGNS_SHARE,
        statistic="controlled",
        is_papers=True,
    )


def _name(model: str, parameters: float, mode: str, note: str) -> str:
    size = f"{parameters / 1e9:.2g}B" if parameters >= 1e9 else f"{parameters / 1e6:.0f}M"
    name = model if pd.isna(parameters) else f"{model} ({size})"
    return ", ".join(filter(None, [name, "" if mode == _IN_CONTEXT else mode, note]))
