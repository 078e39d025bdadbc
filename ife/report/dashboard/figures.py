"""The comparisons as figures for a paper."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from ife.records import ANSWER
from ife.report.dashboard.runs import Run
from ife.report.drawing import figure_style
from ife.report.size_figure import size_figure
from ife.runs.labels import differing_keys, label, mode_name

MOST_RUNS = 40
"""A figure of more could not be read on one page."""


def comparison_figures(runs: Sequence[Run]) -> dict[str, Figure]:
    sized = [
        run
        for run in runs
        if "model.parameters" in run.settings
        and "controlled" in set(run.fits.get("statistic", ()))
        # Their slopes have other units.
        and "norms" not in run.record
        and run.record["corpus"]["structures"] != [ANSWER]
    ]
    if len({run.settings["model.parameters"] for run in sized}) < 2 or len(sized) > MOST_RUNS:
        return {}
    with figure_style():
        return {"size": size_figure(_by_size(sized))}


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
