"""How often the intervals and tests are right: python -m tests.coverage_study [STUDIES]"""

import sys

import numpy as np
import pandas as pd

from ife.analysis.checks import regress, resample
from ife.analysis.difference import slope_differences
from ife.analysis.fitting import fit_line
from ife.analysis.statistics import pair_up, prime_residuals, prime_verb_effects
from tests.simulation import BIASES, draw_verb_noise, noisy_study

BIAS = pd.Series(BIASES, index=[f"v{verb:02}" for verb in range(len(BIASES))])


def one_condition(rng, slope, verb_noise):
    pairs = pair_up(noisy_study(rng, slope, verb_noise), ("PD", "DO")).query(
        "prime_structure == 'PD'"
    )
    values = prime_verb_effects(pairs, "share")
    return pairs, values, pd.DataFrame({"group": BIAS.index, "bias": BIAS, "y": values})


def one_study(seed, is_even):
    """Two runs on the same verbs: one with no inverse frequency effect, one with slope -0.1."""
    rng = np.random.default_rng(seed)
    verb_noise = rng.normal(0, 0.01, len(BIAS)) if is_even else draw_verb_noise(rng)
    pairs, values, level = one_condition(rng, 0, verb_noise)
    *_, sloping = one_condition(rng, -0.1, verb_noise)
    fit, drawn = (
        fit_line(BIAS, values),
        resample(BIAS, values, prime_residuals(pairs, "share"), seed),
    )
    trial = regress(pairs)
    (gap,) = slope_differences([level, sloping], "y", [0]).itertuples()
    return {
        "t interval": fit.ci_low < 0 < fit.ci_high,
        "bootstrap": drawn["bootstrap_ci_low"] < 0 < drawn["bootstrap_ci_high"],
        "permutation": drawn["permutation_p"] >= 0.05,
        "regression": trial["ci_low"] < 0 < trial["ci_high"],
        "difference": gap.ci_low < -0.1 < gap.ci_high,
    }


def coverage(studies, is_even=False):
    return pd.DataFrame(one_study(seed, is_even) for seed in range(studies)).mean()


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1000
    print(pd.DataFrame({"even noise": coverage(count, True), "uneven noise": coverage(count)}))
