"""Each run's priming effect and slopes, minus those of a baseline that measures the same."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ife.analysis.checks import FEWEST_VERBS
from ife.analysis.difference import Jackknife, differences, of_mean, of_slope
from ife.analysis.fitting import stars
from ife.analysis.results import value_column
from ife.records import DEMONSTRATION
from ife.report.dashboard.runs import Run

_COLUMNS = ["run", "baseline", "statistic", "condition", "difference"]
_COLUMNS += ["se", "ci_low", "ci_high", "p"]


def difference_table(runs: Sequence[Run], baselines: Sequence[int]) -> pd.DataFrame:
    """`run` and `baseline` are indices into `runs`."""
    alike: dict[tuple[str, str, str], dict[int, Jackknife]] = defaultdict(dict)
    for number, run in enumerate(runs):
        for statistic, condition, estimate in _estimates(run):
            x_axis = "" if statistic == "priming" else run.summary["x"]
            alike[statistic, condition, x_axis][number] = estimate
    parts = [
        differences(estimates, baselines).assign(statistic=statistic, condition=condition)
        for (statistic, condition, _), estimates in alike.items()
    ]
    table = pd.concat([pd.DataFrame(), *parts], ignore_index=True).reindex(columns=_COLUMNS)
    # A table that was scored elsewhere has no hash, and so equals no other.
    corpus = pd.Series([run.settings.get("corpus.hash", n) for n, run in enumerate(runs)])
    same = table["run"].map(corpus) == table["baseline"].map(corpus)
    return table.assign(stars=table["p"].map(stars), same_corpus=same)


def _estimates(run: Run) -> Iterator[tuple[str, str, Jackknife]]:
    if not run.summary:
        return
    verbs, summary = run.groups["group"].tolist(), run.summary
    columns = {name: values.to_numpy() for name, values in run.groups.items()}
    # An interval over verbs alone would be too narrow where sets differ.
    of_sets = np.nan if run.has_sets else 0.0

    shares = [values for name, values in columns.items() if str(name).startswith("published_")]
    margin = np.float64(summary["priming_ci_high"]) - summary["priming"]
    count = summary["prime_groups"]
    priming = Jackknife(summary["priming"], [], np.empty(0), max(count - 1, 1))
    if shares and len(verbs) == count > 1:  # norms may leave verbs out of the groups
        priming = of_mean(verbs, shares[0] - sum(shares[1:]))
    priming = priming.widened_to(margin + (of_sets if summary["is_earlier"] else 0))
    yield "priming", DEMONSTRATION if run.is_task else " minus ".join(run.structures), priming

    if run.fits.empty or len(set(columns["bias"])) < FEWEST_VERBS:
        return
    for fit in run.lines:
        statistic, condition = fit["statistic"], fit["condition"]
        control = columns.get("answer_tokens") if statistic == "adjusted" else None
        values = columns[value_column(statistic, condition)]
        slope = of_slope(verbs, columns["bias"], values, control)._replace(unpaired=of_sets)
        if (by_verb := run.verb_variances.get((statistic, condition))) is not None:
            slope = slope.widened_to(fit["ci_high"] - fit["slope"], by_verb)
        yield statistic, condition, slope
