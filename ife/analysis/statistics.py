"""The paper's two equations, and a prime verb's value under each statistic."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import expit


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
    return pairs.assign(
        share=expit(pairs["log_odds"]), unprimed_share=expit(pairs["unprimed_log_odds"])
    ).reset_index()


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
    by_target = pairs.groupby(["target", "target_twin"], sort=False)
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
        "published": prime_bias(pairs),
        "unprimed": prime_bias(pairs, "unprimed_share"),
        "adjusted": prime_verb_effects(pairs, "share"),
        "log_odds": prime_verb_effects(pairs, "log_odds"),
    }
    return {statistic: series for statistic, series in values.items() if series is not None}
