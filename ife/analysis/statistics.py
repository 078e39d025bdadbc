"""The paper's two equations, and a prime verb's value under each statistic."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, log_expit


class Statistic(NamedTuple):
    name: str
    outcome: str
    """A column of the pairs."""
    controls: tuple[str, ...] = ()
    """What is held fixed. `TARGET` removes each target's own effect."""


TARGET = "target"
OF_ALTERNATIONS = (
    Statistic("published", "share"),
    Statistic("unprimed", "unprimed_share"),
    Statistic("adjusted", "share", (TARGET,)),
    Statistic("log_odds", "log_odds", (TARGET,)),
)
OF_TASKS = (
    Statistic("published", "shift"),
    Statistic("adjusted", "shift", (TARGET, "answer_tokens")),
)


def pair_up(trials: pd.DataFrame, structures: Sequence[str]) -> pd.DataFrame:
    """A row for each item and prime structure. What rests on a missing score is NaN."""
    trials = trials.assign(
        **{n: np.nan for n in ("logp_unprimed", "prime_logp") if n not in trials}
    )
    if len(structures) == 1:
        shift = trials["logp"] - trials["logp_unprimed"]
        return trials.assign(shift=shift, target_id=trials.groupby("target").ngroup())
    is_measured = trials["target_structure"] == structures[0]
    keys = ["item", "prime_structure"]
    twins = trials.loc[~is_measured, [*keys, "target", "logp", "logp_unprimed"]]
    pairs = trials[is_measured].merge(twins, on=keys, suffixes=("", " twin"))
    log_odds, unprimed = (pairs[n] - pairs[f"{n} twin"] for n in ("logp", "logp_unprimed"))
    sign = pairs["prime_structure"].map(dict(zip(structures, (1, -1), strict=True)))
    prime_log_odds = (
        (sign * pairs["prime_logp"]).groupby(pairs["item"]).transform("sum", min_count=2)
    )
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


def prime_verb_effects(pairs: pd.DataFrame, outcome: str) -> pd.Series | None:
    """Least squares for outcome = target effect + prime-verb effect, centred on the grand mean.

    None when the design cannot tell the two apart, because no chain of shared targets links some
    prime verbs to the others.
    """
    verb, verbs = pd.factorize(pairs["prime_group"], sort=True)
    by_target = pairs.groupby("target_id")
    target = by_target.ngroup().to_numpy()
    meetings = sparse.csr_array((np.ones(len(pairs)), (verb, target)))
    overlap = meetings.multiply(1 / np.bincount(target)) @ meetings.T
    if connected_components(overlap, directed=False, return_labels=False) > 1:
        return None

    # Subtracting each target's mean removes the target effects exactly (Frisch-Waugh-Lovell).
    within_target = pairs[outcome] - by_target[outcome].transform("mean")
    normal_matrix = np.diag(np.bincount(verb)) - overlap.toarray()
    # Effects are known up to a constant. Adding 1 everywhere picks those that sum to 0.
    effects = np.linalg.solve(normal_matrix + 1, np.bincount(verb, weights=within_target))
    return pd.Series(effects + pairs[outcome].mean(), index=verbs)


def verb_values(pairs: pd.DataFrame, statistic: Statistic) -> pd.Series | None:
    """For the pairs of one condition. None if they lack the scores or the design for it."""
    if pairs[statistic.outcome].isna().any():
        return None
    estimate = prime_verb_effects if TARGET in statistic.controls else prime_bias
    return estimate(pairs, statistic.outcome)


def prime_residuals(pairs: pd.DataFrame, outcome: str) -> pd.DataFrame:
    """For each prime, its verb's `value`, and the `sum` and `count` of what that leaves."""
    effects = prime_verb_effects(pairs, outcome)
    values = prime_bias(pairs, outcome) if effects is None else effects
    residuals = pairs[outcome] - pairs["prime_group"].map(values)
    if effects is not None:
        residuals -= residuals.groupby(pairs["target_id"]).transform("mean")
    primes = residuals.groupby([pairs["prime_group"], pairs["prime"]]).agg(["sum", "count"])
    return primes.join(values.rename("value"), on="prime_group").reset_index()
