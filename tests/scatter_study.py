"""Do real slopes scatter as their intervals say? python -m tests.scatter_study RUN [RUN ...]

One run of corpus=wide is split into random halves of its verbs, and has its biases shuffled.
Several runs, which should differ only in seed, are compared with each other.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from ife.analysis.statistics import pair_up
from ife.analysis.uncertainty import controlled_line

DRAWS = 100


def root_mean_square(values):
    return np.sqrt(np.mean(np.square(values)))


def line(pairs):
    is_to = (pairs["prime_preposition"] == "to").to_numpy(float)
    fit, _, uncertainty = controlled_line(pairs, "share", is_to[:, None])
    return fit, uncertainty


def within(run):
    bias = pd.read_csv(run / "groups.csv", index_col="group")["bias"]
    pairs = pair_up(pd.read_parquet(run / "trials.parquet"), ("PD", "DO"))
    pairs = pairs.assign(bias=pairs["prime_group"].map(bias), bias_part=pairs["prime_share"])
    rng = np.random.default_rng(0)
    for structure in ("PD", "DO"):
        own, gaps, variances, found = pairs[pairs["prime_structure"] == structure], [], [], 0
        for _ in range(DRAWS):
            is_in = own["prime_group"].isin(rng.permutation(bias.index)[: len(bias) // 2])
            (one, error), (other, its_error) = line(own[is_in]), line(own[~is_in])
            gaps.append((one.slope - other.slope) / np.sqrt(2))
            variances += [error.by_verb.variance, its_error.by_verb.variance]
        for _ in range(DRAWS):
            shuffled = own["prime_group"].map(pd.Series(rng.permutation(bias), bias.index))
            found += line(own.assign(bias=shuffled, bias_part=0.0))[0].ci_high < 0
        print(
            f"{structure}-PD: halves scatter by {root_mean_square(gaps):.3f}, and their error over "
            f"verbs is {np.sqrt(np.mean(variances)):.3f}. {found} of {DRAWS} shuffles are found."
        )


def between(runs):
    fits = pd.concat(pd.read_csv(run / "fits.csv") for run in runs)
    for condition, rows in fits[fits["statistic"] == "controlled"].groupby("condition"):
        print(
            f"{condition}: the runs scatter by {rows['slope'].std():.3f}, and their standard error "
            f"is {root_mean_square(rows['se']):.3f}."
        )


if __name__ == "__main__":
    first, *others = map(Path, sys.argv[1:])
    between([first, *others]) if others else within(first)
