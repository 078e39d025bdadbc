"""How well two mechanisms agree in what each prime does to each target."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ife.analysis.fitting import Numbers, apart_from
from ife.records import ALONE, CONTROL, NEUTRAL, SCORING_TOLERANCE

DESIGN_COLUMNS = ["prime_group", "prime_structure", "prime", "target_structure", "target"]
SHUFFLES = 199


class Agreement:
    """Compares any run on one corpus with the `reference` run.

    Shifts come as logp minus logp_unprimed, for each of the `trials`.
    """

    def __init__(self, trials: pd.DataFrame, reference: Numbers) -> None:
        self._per_item = trials["target_structure"][:2].nunique()
        pairs = trials[:: self._per_item].reset_index(drop=True)
        shifts = self._of_pairs(reference)
        self._conditions = {
            structure: (rows.index, _Condition(rows, shifts[rows.index]))
            for structure, rows in pairs.groupby("prime_structure", sort=False)
            if structure not in (NEUTRAL, ALONE, CONTROL)
            or structure in list(trials["target_structure"][:2])
        }

    def compare(self, other: Numbers) -> Iterator[dict[str, Any]]:
        shifts = self._of_pairs(other)
        for structure, (rows, condition) in self._conditions.items():
            for found in condition.compare(shifts[rows]):
                yield {"prime_structure": structure, **found}

    def _of_pairs(self, shifts: Numbers) -> Numbers:
        """In an alternation, the shift in log-odds of the measured structure."""
        return shifts if self._per_item == 1 else shifts[::2] - shifts[1::2]


class _Condition:
    """A shift is the sum of parts for its target, its prime's verb, its prime, and the pair.

    The control keeps the targets' part, and deals each of the others out afresh among its kind. So
    it agrees about targets, and is as clustered as the true shifts, but knows nothing of primes.
    """

    def __init__(self, pairs: pd.DataFrame, shifts: Numbers) -> None:
        self._shifts = shifts
        self._verb = pd.factorize(pairs["prime_group"])[0]
        self._prime, target = (pd.factorize(pairs[name])[0] for name in ("prime", "target"))
        self._of_target = _means(target, shifts)[target]
        left = shifts - self._of_target
        of_verb = _means(self._verb, left)
        left -= of_verb[self._verb]
        of_prime = _means(self._prime, left)
        self._of_pair = left - of_prime[self._prime]

        rng = np.random.default_rng(0)
        self._dealt_verbs, self._dealt_primes = (
            rng.permuted(np.tile(part, (SHUFFLES, 1)), axis=1) for part in (of_verb, of_prime)
        )
        self._dealt_pairs = np.tile(rng.permutation(self._of_pair), 2)
        self._offsets = rng.integers(len(shifts), size=SHUFFLES)

    def compare(self, other: Numbers) -> Iterator[dict[str, Any]]:
        trial = np.arange(len(other))
        for level, codes in (("trial", trial), ("prime", self._prime), ("group", self._verb)):
            own, theirs = _means(codes, self._shifts), _means(codes, other)
            if len(own) < 3 or min(np.ptp(own), np.ptp(theirs)) < SCORING_TOLERANCE:
                continue
            # The correlation is a weighted sum of the reference's shifts.
            centred = apart_from(None, theirs)
            lengths = np.linalg.norm(centred) * np.linalg.norm(apart_from(None, own))
            weights = (centred / np.bincount(codes) / lengths)[codes]
            shuffled = (
                weights @ self._of_target
                + self._dealt_verbs @ np.bincount(self._verb, weights)
                # Within a verb the primes' parts cancel, as the pairs' do within a prime.
                + (
                    self._dealt_primes @ np.bincount(self._prime, weights)
                    if level != "group"
                    else 0
                )
                + (self._of_dealt_pairs(weights) if level == "trial" else 0)
            )
            low, high = np.quantile(shuffled, [0.025, 0.975], method="weibull").clip(-1, 1)
            yield {
                "level": level,
                "n": len(own),
                "r": weights @ self._shifts,
                "shuffled_r": shuffled.mean(),
                "shuffled_low": low,
                "shuffled_high": high,
            }

    def _of_dealt_pairs(self, weights: Numbers) -> Numbers:
        """One shuffle, read from many starting points, is much quicker than many."""
        return np.array([weights @ self._dealt_pairs[n : n + len(weights)] for n in self._offsets])


def _means(codes: NDArray[np.intp], values: Numbers) -> Numbers:
    means: Numbers = np.bincount(codes, values) / np.bincount(codes)
    return means
