"""How often the intervals hold the truth: python -m tests.coverage_study [STUDIES]"""

import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ife.analysis.fitting import fit_line
from ife.analysis.uncertainty import controlled_line, sampled_mean

SLOPE, PRIMING = -0.04, 0.1


@dataclass(frozen=True)
class Design:
    """Sizes, and the standard deviation of each source of noise, on the scale of shares."""

    verbs: int
    sets: int = 12
    """With 0, the paper's design: each verb has 4 targets, which meet 4 primes of each other."""
    of_verb: float = 0.02
    of_set_slope: float = 0.0
    of_prime: float = 0.02
    of_pair: float = 0.02
    outlier: bool = False
    noisy_extremes: bool = False
    sets_met: tuple[int, int] | None = None
    """How many sets the first verb meets, and how many the others do."""
    missing: float = 0.0
    """The largest share of its pairs that a verb lacks."""
    of_bias: float = 0.0
    """Of a prime's own bias about its verb's. A quarter of it goes into the outcome, too."""

    def draw(self, rng):
        """One condition's pairs, with new verbs and new sets, and the verbs' preposition."""
        n = self.verbs
        bias = rng.uniform(*((0.2, 0.4) if self.outlier else (0.1, 0.9)), n)
        bias[0] = 0.9 if self.outlier else bias[0]
        is_for = np.argsort(np.argsort(bias + rng.normal(0, 0.4, n))) >= n / 2
        verb, target = np.indices((n, 2 * self.sets or 4 * n)).reshape(2, -1)
        group = target // 2 if self.sets else target
        prime = group if self.sets else (target + verb) % 4
        kept = (target < 4) | (rng.random(len(verb)) >= self.missing * rng.random(n)[verb])
        if self.sets_met:
            kept &= (group - verb) % self.sets < np.where(verb == 0, *self.sets_met)
        if not self.sets:
            kept &= target // 4 != verb
        verb, target, group, prime = (each[kept] for each in (verb, target, group, prime))

        def noise(size, *codes):
            return rng.normal(0, size, [each.max() + 1 for each in codes])[codes]

        scale = 0.4 + 4 * np.abs(bias - bias.mean())[verb] if self.noisy_extremes else 1
        own = noise(self.of_verb, verb) + noise(self.of_prime, verb, prime)
        own = scale * (own + rng.normal(0, self.of_pair, len(verb)))
        of_set, of_bias = noise(self.of_set_slope, group), noise(self.of_bias, verb, prime)
        seen = bias[verb] + of_bias + (bias[verb] - 0.5) * noise(3 * self.of_bias, group)
        y = (SLOPE + of_set) * bias[verb] + 0.03 * is_for[verb] + noise(0.1, target) + own
        pairs = {
            "prime_group": verb,
            "prime": prime,
            "target_id": target,
            "set_id": group,
            "bias": (np.bincount(verb, seen) / np.bincount(verb))[verb],
            "bias_part": seen,
            "share": y + of_bias / 4,
            "priming": PRIMING + of_set + own,
        }
        return pd.DataFrame(pairs | ({"set": group} if self.sets else {})), is_for[verb, None]


DESIGNS = {
    "6 verbs": Design(6),
    "22 verbs, the paper's design": Design(22, 0, of_set_slope=0.05),
    "200 verbs": Design(200),
    "6 verbs, one outlying": Design(6, outlier=True),
    "22 verbs, one outlying": Design(22, outlier=True),
    "6 verbs, the outlier with 30 pairs, the others 2": Design(
        6, 15, 0, outlier=True, sets_met=(15, 1)
    ),
    "6 verbs, the outlier with 2 pairs, the others 30": Design(
        6, 15, 0, outlier=True, sets_met=(1, 15)
    ),
    "22 verbs, up to 90% of pairs missing": Design(
        22, of_verb=0.005, of_set_slope=0.03, missing=0.9
    ),
    "6 verbs, noisier extremes": Design(6, noisy_extremes=True),
    "22 verbs, noisier extremes": Design(22, noisy_extremes=True),
    "6 verbs, a noisier outlier": Design(6, outlier=True, noisy_extremes=True),
    "22 verbs, a noisier outlier": Design(22, outlier=True, noisy_extremes=True),
    "6 verbs, 12 sets with own slopes": Design(6, of_set_slope=0.15),
    "6 verbs, 3 sets with own slopes": Design(6, 3, of_set_slope=0.15),
    "150 verbs, 30 sets with own slopes": Design(150, 30, of_set_slope=0.05),
    "60 verbs, 8 sets with own slopes": Design(60, 8, of_set_slope=0.05),
    "60 verbs, 3 sets with own slopes": Design(60, 3, of_set_slope=0.05),
    "60 verbs, 3 sets with nearly one slope": Design(60, 3, 0.005, 0.02),
    "60 verbs, 3 sets with one slope": Design(60, 3),
    "60 verbs, 6 sets, noise shared by bias and outcome": Design(
        60, 6, of_set_slope=0.03, of_bias=0.08
    ),
}


def one_study(design, rng):
    pairs, preposition = design.draw(rng)
    fit, values, _ = controlled_line(pairs, "share", preposition)
    plain = fit_line(pairs.groupby("prime_group")["bias"].first(), values)
    priming = sampled_mean(pairs, pairs["priming"])
    return {
        "error": fit.slope - SLOPE,
        "margin": fit.ci_high - fit.slope,
        "slope": fit.ci_low < SLOPE < fit.ci_high,
        "plain t": plain.ci_low < SLOPE < plain.ci_high,
        "priming": priming.ci_low < PRIMING < priming.ci_high,
    }


def coverage(design, studies):
    """`true margin` is the one that would hold the truth in just 95% of these studies."""
    rng = np.random.default_rng(1)
    found = pd.DataFrame(one_study(design, rng) for _ in range(studies))
    margins = {
        "margin": found["margin"].median(),
        "true margin": found["error"].abs().quantile(0.95),
    }
    return {**found[["slope", "plain t", "priming"]].mean(), **margins}


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1000
    table = pd.DataFrame({name: coverage(design, count) for name, design in DESIGNS.items()})
    print(table.T.to_string(float_format="%.3f"))
