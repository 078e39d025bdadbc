"""The paper's two equations, and a prime verb's value under each statistic."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, log_expit

from ife.analysis.fitting import Numbers
from ife.records import ALONE, CONTROL


class Statistic(NamedTuple):
    name: str
    outcome: str
    """A column of the pairs."""
    controls: tuple[str, ...] = ()
    """What is held fixed. `TARGET` removes each target's own effect, and `CHOSEN` stands for
    the study's controls. A statistic with those has the interval that decides."""


TARGET, CHOSEN = "target", "study.controls"
OF_ALTERNATIONS = (
    Statistic("published", "share"),
    Statistic("unprimed", "unprimed_share"),
    Statistic("adjusted", "share", (TARGET,)),
    Statistic("log_odds", "log_odds", (TARGET,)),
    Statistic("controlled", "share", (TARGET, CHOSEN)),
    Statistic("net", "net", (TARGET, CHOSEN)),
    Statistic(ALONE, "baseline", (TARGET, CHOSEN)),
)
OF_TASKS = (
    Statistic("published", "shift"),
    Statistic("adjusted", "shift", (TARGET, "answer_tokens")),
    Statistic("controlled", "shift", (TARGET, CHOSEN)),
    Statistic("net", "net", (TARGET, CHOSEN)),
)
FEWEST_SEEDS = 3


def pair_up(trials: pd.DataFrame, structures: Sequence[str]) -> pd.DataFrame:
    """A row for each item and prime structure. What rests on a missing score is NaN.

    The `baseline` is the item's outcome after the verb alone, or after a task's control.
    """
    lacking = {name: np.nan for name in ("logp_unprimed", "prime_logp") if name not in trials}
    trials = trials.assign(**lacking, trial=np.arange(len(trials)), set_id=set_ids(trials))
    if len(structures) == 1:
        shift = trials["logp"] - trials["logp_unprimed"]
        pairs = trials.assign(shift=shift, target_id=trials.groupby("target").ngroup())
        outcome, is_baseline = shift, pairs["prime_structure"] == CONTROL
    else:
        pairs = _compare_twins(trials, structures)
        outcome = pairs["share"]
        is_baseline = (pairs["prime_structure"] == ALONE) & (ALONE not in structures)
    baseline = outcome.where(is_baseline).groupby(pairs["item"]).transform("first")
    return pairs.assign(baseline=baseline, net=outcome - baseline)


def set_column(trials: pd.DataFrame) -> str:
    """What the verbs share and another run would draw anew. Any of the three is called a set."""
    if "set" in trials:
        return "set"
    if "seed" not in trials or trials["seed"].nunique() < FEWEST_SEEDS:
        return "target"
    # Seeds that only train on the same sentences again say nothing about other sentences.
    are_new = trials.groupby("target")["seed"].nunique().median() == 1
    return "seed" if are_new else "target"


def set_ids(trials: pd.DataFrame) -> pd.Series:
    return trials.groupby(set_column(trials), dropna=False, sort=False).ngroup()


def _compare_twins(trials: pd.DataFrame, structures: Sequence[str]) -> pd.DataFrame:
    is_measured = trials["target_structure"] == structures[0]
    keys = ["item", "prime_structure"]
    twins = trials.loc[~is_measured, [*keys, "target", "logp", "logp_unprimed"]]
    pairs = trials[is_measured].merge(twins, on=keys, suffixes=("", " twin"))
    log_odds, unprimed = (pairs[n] - pairs[f"{n} twin"] for n in ("logp", "logp_unprimed"))
    sign = pairs["prime_structure"].map(dict(zip(structures, (1, -1), strict=True)))
    prime_log_odds = (
        (sign * pairs["prime_logp"]).groupby(pairs["item"]).transform("sum", min_count=2)
    )
    if not (prime_log_odds.abs() > 0).any():  # placeholders, which would dilute the biases
        prime_log_odds *= np.nan
    return pairs.assign(
        log_odds=log_odds,
        share=expit(log_odds),
        unprimed_share=expit(unprimed),
        prime_share=expit(prime_log_odds),
        target_id=pairs.groupby(["target", "target twin"], sort=False).ngroup(),
        # Towards the prime's structure, and of that structure against its twin's.
        shift=sign * (log_odds - unprimed),
        surprisal=-log_expit(sign * prime_log_odds),
    )


def distinct_sentences(pairs: pd.DataFrame, structures: Sequence[str]) -> pd.DataFrame:
    """Each distinct pair of twins, prime or target, with its `group` and unprimed `share`."""
    this, twin = (pairs[pairs["prime_structure"] == s].set_index("item") for s in structures)
    targets = [this["target_group"], this["target"], this["target twin"], this["unprimed_share"]]
    primes = [this["prime_group"], this["prime"], twin["prime"], this["prime_share"]]
    names = ["group", "sentence", "twin", "share"]
    sentences = pd.concat([pd.concat(role, axis=1, keys=names) for role in (targets, primes)])
    return sentences.dropna().drop_duplicates(["group", "sentence", "twin"])


def verb_bias(sentences: pd.DataFrame) -> pd.Series:
    """Eq. 1: the mean unprimed share over a verb's distinct sentences."""
    return sentences.groupby("group")["share"].mean()


def prime_bias(pairs: pd.DataFrame, outcome: str = "share") -> pd.Series:
    """Eq. 2: the mean share over the pairs of one condition whose prime has a given verb."""
    return pairs.groupby("prime_group")[outcome].mean()


class Crossing:
    """Least squares for outcome = target effect + prime-verb effect, on one condition's pairs."""

    def __init__(self, pairs: pd.DataFrame) -> None:
        self.verb, self.verbs = pd.factorize(pairs["prime_group"], sort=True)
        self._target = pd.factorize(pairs["target_id"])[0]
        self._met = np.bincount(self._target)
        meetings = sparse.csr_array((np.ones(len(pairs)), (self.verb, self._target)))
        overlap = meetings.multiply(1 / self._met) @ meetings.T
        # Without a chain of shared targets between all verbs, the two effects cannot be told apart.
        self.is_linked = connected_components(overlap, directed=False, return_labels=False) == 1
        self._normal_matrix = np.diag(np.bincount(self.verb)) - overlap.toarray()

    @property
    def noise(self) -> Numbers:
        """About how far each verb's effect varies, if all pairs are equally noisy."""
        return np.asarray(1 / self._normal_matrix.diagonal())

    def split(self, columns: Numbers) -> tuple[Numbers, Numbers]:
        """For each column: the verbs' effects, which sum to 0, and the pairs' residuals."""
        # Subtracting each target's mean removes the target effects exactly (Frisch-Waugh-Lovell).
        effects = self._solve(self.sum_by_verb(self._within_target(columns)))
        return effects, self._within_target(columns - effects[self.verb])

    def weights_of(self, weights: Numbers) -> Numbers:
        """Weights on the outcomes that equal these on the outcomes minus their targets' effects."""
        column = weights[:, None]
        effects = self._solve(self.sum_by_verb(column - self._within_target(column)))
        return self._within_target(column + effects[self.verb])[:, 0]

    def sum_by_verb(self, columns: Numbers) -> Numbers:
        return np.column_stack([np.bincount(self.verb, each) for each in columns.T])

    def _within_target(self, columns: Numbers) -> Numbers:
        means = np.column_stack([np.bincount(self._target, each) / self._met for each in columns.T])
        return np.asarray(columns - means[self._target])

    def _solve(self, sums: Numbers) -> Numbers:
        # Effects are known up to a constant. Adding 1 everywhere picks those that sum to 0.
        return np.asarray(np.linalg.solve(self._normal_matrix + 1, sums))


def prime_verb_effects(pairs: pd.DataFrame, outcome: str) -> pd.Series | None:
    """Without the targets' effects, and centred on the grand mean. None if they are not linked."""
    crossing = Crossing(pairs)
    if not crossing.is_linked:
        return None
    effects, _ = crossing.split(pairs[[outcome]].to_numpy(float))
    return pd.Series(effects[:, 0] + pairs[outcome].mean(), index=crossing.verbs)


def verb_values(pairs: pd.DataFrame, statistic: Statistic) -> pd.Series | None:
    """For the pairs of one condition. None if they lack the scores or the design for it."""
    if pairs[statistic.outcome].isna().any():
        return None
    estimate = prime_verb_effects if TARGET in statistic.controls else prime_bias
    return estimate(pairs, statistic.outcome)


def prime_residuals(pairs: pd.DataFrame, outcome: str) -> pd.DataFrame:
    """For each prime, its verb's `value`, and the `sum` and `size` of what that leaves."""
    effects = prime_verb_effects(pairs, outcome)
    values = prime_bias(pairs, outcome) if effects is None else effects
    residuals = pairs[outcome] - pairs["prime_group"].map(values)
    if effects is not None:
        residuals -= residuals.groupby(pairs["target_id"]).transform("mean")
    primes = residuals.groupby([pairs["prime_group"], pairs["prime"]]).agg(["sum", "size"])
    return primes.join(values.rename("value"), on="prime_group").reset_index()
