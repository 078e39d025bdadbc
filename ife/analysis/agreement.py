"""How well two mechanisms agree in what each prime does to each target."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ife.analysis.fitting import Numbers, apart_from
from ife.records import NEUTRAL, SCORING_TOLERANCE

DESIGN_COLUMNS = ["item", "prime_group", "prime_structure", "prime", "target_structure", "target"]
SHUFFLES = 99


class Agreement:
    """Compares any run on one corpus with the `reference` run.

    Shifts come as logp less logp_unprimed, for each of the `trials`. In the control, the
    reference's shifts change places among the primes that meet the same target. That keeps all that
    targets and structures explain, so only agreement about particular primes exceeds it.
    """

    def __init__(self, trials: pd.DataFrame, reference: Numbers) -> None:
        self._per_item = trials["target_structure"].nunique()
        pairs = trials[:: self._per_item].reset_index(drop=True)
        shifts, rng = self._of_pairs(reference), np.random.default_rng(0)
        self._levels = []
        for structure, rows in pairs[pairs["prime_structure"] != NEUTRAL].groupby(
            "prime_structure", sort=False
        ):
            rows = rows.sort_values("target", kind="stable")
            target = pd.factorize(rows["target"])[0]
            orders = np.argsort(target + rng.random((SHUFFLES, len(rows))), axis=1)
            own = shifts[rows.index]
            versions = np.vstack([own, own[orders]])
            for level, keys in (
                ("trial", rows.index),
                ("prime", rows["prime"]),
                ("group", rows["prime_group"]),
            ):
                codes, names = pd.factorize(keys)
                weights = 1 / np.bincount(codes)[codes]
                averaging = sparse.csr_array(
                    (weights, (codes, rows.index)), (len(names), len(pairs))
                )
                means = (averaging[:, rows.index] @ versions.T).T
                self._levels.append(
                    (structure, level, names, averaging, means[0], _unit_length(means))
                )

    def compare(self, other: Numbers) -> Iterator[dict[str, Any]]:
        shifts = self._of_pairs(other)
        for structure, level, names, averaging, own, versions in self._levels:
            means = averaging @ shifts
            if len(means) < 3 or min(np.ptp(means), np.ptp(own)) < SCORING_TOLERANCE:
                continue
            r, *shuffled = versions @ _unit_length(means)
            low, high = np.quantile(shuffled, [0.025, 0.975])
            yield {
                "prime_structure": structure,
                "level": level,
                "n": len(means),
                "r": r,
                "shuffled_r": np.mean(shuffled),
                "shuffled_low": low,
                "shuffled_high": high,
                "points": [list(names), own.tolist(), means.tolist()] if level == "group" else None,
            }

    def _of_pairs(self, shifts: Numbers) -> Numbers:
        """In an alternation, the shift in log-odds of the measured structure."""
        return shifts if self._per_item == 1 else shifts[::2] - shifts[1::2]


def _unit_length(values: Numbers) -> Numbers:
    centred = apart_from(None, values)
    scaled: Numbers = centred / np.linalg.norm(centred, axis=-1, keepdims=True).clip(min=1e-12)
    return scaled
