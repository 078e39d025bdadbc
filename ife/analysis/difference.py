"""The difference between two runs' slopes or priming effects, paired by verb."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.special import stdtrit

from ife.analysis.fitting import Numbers, slopes, t_test


class Jackknife(NamedTuple):
    """One run's estimate, and how it moves when a verb is left out."""

    value: float
    verbs: Sequence[str]
    influence: Numbers
    """By verb, scaled so that the squares sum to the variance that comes from the verbs."""
    freedom: int
    unpaired: float = 0.0
    """Further variance, which no pairing removes. If it is NaN, a difference has no interval."""

    def widened_to(self, margin: float, by_verb: float | None = None) -> Self:
        """With the run's own interval, and its own variance by verb, which allows for controls."""
        own = float(self.influence @ self.influence)
        by_verb = own if by_verb is None or not own else by_verb
        unpaired = np.maximum((margin / stdtrit(self.freedom, 0.975)) ** 2 - by_verb, 0)
        influence = self.influence * np.sqrt(by_verb / (own or 1))
        return self._replace(influence=influence, unpaired=unpaired)


def of_slope(
    verbs: Sequence[str], bias: Numbers, values: Numbers, control: Numbers | None = None
) -> Jackknife:
    count = len(verbs)
    kept = (np.arange(count)[:, None] + np.arange(1, count)) % count
    without = slopes(bias[kept], values[kept], None if control is None else control[kept])
    influence = (without - without.mean()) * np.sqrt(1 - 1 / count)
    return Jackknife(float(slopes(bias, values, control)), verbs, influence, count - 2)


def of_mean(verbs: Sequence[str], values: Numbers) -> Jackknife:
    count, mean = len(verbs), float(values.mean())
    return Jackknife(mean, verbs, (mean - values) / np.sqrt(count * (count - 1)), count - 1)


def differences(runs: Mapping[int, Jackknife], baselines: Sequence[int]) -> pd.DataFrame:
    """Each run's estimate minus each baseline's.

    A verb is left out of both runs at once, so what they share about it cancels. What they share
    about their sets does not, which errs on the wide side.
    """
    numbers, each = np.array(list(runs)), list(runs.values())
    verb, verbs = pd.factorize(np.array([verb for run in each for verb in run.verbs], object))
    influence = np.zeros((len(each), len(verbs)))
    owner = np.repeat(np.arange(len(each)), [len(run.verbs) for run in each])
    influence[owner, verb] = np.concatenate([run.influence for run in each])
    value, freedom, unpaired = np.array([(r.value, r.freedom, r.unpaired) for r in each]).T

    chosen = np.isin(numbers, baselines)
    difference = np.subtract.outer(value, value[chosen]).ravel()
    variance = cdist(influence, influence[chosen]) ** 2 + np.add.outer(unpaired, unpaired[chosen])
    test = t_test(
        difference, np.sqrt(variance).ravel(), np.minimum.outer(freedom, freedom[chosen]).ravel()
    )
    pairs = pd.MultiIndex.from_product([numbers, numbers[chosen]], names=["run", "baseline"])
    table = pairs.to_frame(index=False).assign(difference=difference, **test)
    return table[table["run"] != table["baseline"]]
