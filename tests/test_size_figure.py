"""The figure of slopes against model size. Its numbers here are made up."""

import io

import numpy as np
import pandas as pd
import pytest

from ife.report.size_figure import size_figure

RUNS = [
    ("org/small", 124e6, "concat"),
    ("org/nearly-as-small", 135e6, "concat"),
    ("org/large", 1.7e9, "concat"),
    ("org/small", 124e6, "finetune"),
]
FITS = [(s, c) for s in ("controlled", "net", "published") for c in ("PD-PD", "DO-PD")]


def made_up(runs=RUNS):
    rows = [(*run, *fit) for run in runs for fit in [*FITS, ("alone", "alone-PD")]]
    table = pd.DataFrame(rows, columns=["model", "parameters", "mode", "statistic", "condition"])
    slope = np.random.default_rng(0).normal(0, 0.04, len(table))
    return table.assign(slope=slope, ci_low=slope - 0.02, ci_high=slope + 0.03)


def names(figure):
    return [label.get_text() for label in figure.axes[-1].get_xticklabels()]


def test_each_slope_stands_over_its_model_with_its_interval():
    table = made_up()
    figure = size_figure(table)
    own = ["small (124M)", "nearly-as-small (135M)", "large (1.7B)", "small (124M), finetune"]
    assert [name for name in names(figure) if name in own] == own
    assert names(figure)[-1] == own[-1]
    for axes, statistic in zip(figure.axes, ("controlled", "alone", "net"), strict=True):
        bars = [bar for each in axes.containers for bar in each[2][0].get_segments()]
        rows = table[table["statistic"] == statistic].sort_values("ci_low")
        bars.sort(key=lambda bar: bar[0, 1])
        for ((x, low), (_, high)), row in zip(bars, rows.itertuples(), strict=True):
            assert (low, high) == pytest.approx((row.ci_low, row.ci_high))
            assert names(figure)[round(x)] == own[RUNS.index((row.model, row.parameters, row.mode))]


def test_the_papers_slopes_lose_the_share_of_its_design():
    figure = size_figure(made_up())
    (line,) = (each for each in figure.axes[0].lines if each.get_label() == "DO-PD, paper")
    slopes = {names(figure)[round(x)]: slope for x, slope in line.get_xydata()}
    assert len(slopes) == 7
    assert slopes["Llama-2-13b-hf (13B)"] == pytest.approx(-0.099 + 1 / 21)


@pytest.mark.parametrize("kept", ["mode == 'concat'", "mode != 'concat'", "statistic == 'net'"])
def test_any_part_of_the_table_can_be_drawn(kept):
    picture = io.BytesIO()
    size_figure(made_up().query(kept)).savefig(picture, format="png", dpi=20)
    assert picture.getvalue().startswith(b"\x89PNG")
