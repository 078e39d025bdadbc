"""The paper's two equations, and a prime verb's value under each statistic."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, log_expit

OUTCOMES = {
    "published": "share",
    "unprimed": "unprimed_share",
    "adjusted": "share",
    "log_odds": "log_odds",
}
"""The column of the pairs that each statistic rests on."""


def pair_up(trials: pd.DataFrame, measured: str) -> pd.DataFrame:
    """A row for each item and prime structure, comparing the target's two structures.

    `measured` is the structure whose share is wanted: PD, for datives.
    """
    by_pair = trials.set_index(["item", "prime_structure"])
    is_measured = (by_pair["target_structure"] == measured).to_numpy()
    this = by_pair[is_measured]
    twin = by_pair[~is_measured].reindex(this.index)
    pairs = this[["prime_group", "prime", "prime_logp", "target_group", "target"]].assign(
        target_twin=twin["target"],
        log_odds=this["logp"] - twin["logp"],
        unprimed_log_odds=this["logp_unprimed"] - twin["logp_unprimed"],
    )
    pairs = pairs.reset_index()
    is_measured = pairs["prime_structure"] == measured
    both_primes = pairs.groupby("item")["prime_logp"].transform("sum")
    return pairs.assign(
        share=expit(pairs["log_odds"]),
        unprimed_share=expit(pairs["unprimed_log_odds"]),
        target_id=pairs.groupby(["target", "target_twin"], sort=False).ngroup(),
        # Towards the prime's structure, and of that structure against its twin's.
        shift=(pairs["log_odds"] - pairs["unprimed_log_odds"]) * np.where(is_measured, 1, -1),
        surprisal=-log_expit(2 * pairs["prime_logp"] - both_primes),
    )


def distinct_sentences(pairs: pd.DataFrame, measured: str) -> pd.DataFrame:
    """Each distinct pair of twins, prime or target, with its `group` and unprimed `share`."""
    by_item = pairs.set_index("item")
    this = by_item[by_item["prime_structure"] == measured]
    twin = by_item[by_item["prime_structure"] != measured].reindex(this.index)
    prime_share = expit(this["prime_logp"] - twin["prime_logp"])
    targets = [this["target_group"], this["target"], this["target_twin"], this["unprimed_share"]]
    primes = [this["prime_group"], this["prime"], twin["prime"], prime_share]
    names = ["group", "sentence", "twin", "share"]
    sentences = pd.concat([pd.concat(role, axis=1, keys=names) for role in (targets, primes)])
    return sentences.drop_duplicates(["group", "sentence", "twin"])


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


def verb_values(pairs: pd.DataFrame) -> dict[str, pd.Series]:
    """For the pairs of one condition, each statistic that the design supports."""
    values = {
        statistic: prime_bias(pairs, outcome)
        if statistic in ("published", "unprimed")
        else prime_verb_effects(pairs, outcome)
        for statistic, outcome in OUTCOMES.items()
    }
    return {statistic: series for statistic, series in values.items() if series is not None}


def prime_residuals(pairs: pd.DataFrame, outcome: str) -> pd.DataFrame:
    """For each prime, the `sum` and `count` of what its verb and its targets do not explain."""
    effects = prime_verb_effects(pairs, outcome)
    if effects is None:
        residuals = pairs[outcome] - pairs["prime_group"].map(prime_bias(pairs, outcome))
    else:
        residuals = pairs[outcome] - pairs["prime_group"].map(effects)
        residuals -= residuals.groupby(pairs["target_id"]).transform("mean")
    by_prime = residuals.groupby([pairs["prime_group"].rename("verb"), pairs["prime"]])
    return by_prime.agg(["sum", "count"]).reset_index()
