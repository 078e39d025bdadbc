"""The effect of each single prime, and on each region of the target."""

from dataclasses import asdict

import pandas as pd

from ife.analysis.statistics import prime_residuals, set_ids
from ife.analysis.uncertainty import sampled_mean
from ife.records import DEMONSTRATION


def prime_effects(pairs: pd.DataFrame) -> pd.DataFrame:
    """Its targets' mean `shift`, minus the targets' own effects where the design shows those."""
    parts = []
    for structure, subset in pairs.groupby("prime_structure", sort=False):
        primes = prime_residuals(subset, "shift")
        part = primes[["prime_group"]].assign(
            prime_structure=structure,
            prime=primes["prime"],
            targets=primes["size"],
            effect=primes["value"] + primes["sum"] / primes["size"],
        )
        if structure != DEMONSTRATION:
            surprisal = subset.groupby("prime")["surprisal"].mean()
            part["structure_surprisal"] = primes["prime"].map(surprisal)
        parts.append(part)
    return pd.concat(parts, ignore_index=True).dropna(axis=1)


def region_effects(regions: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    """Sinclair et al.'s effect by region, or in a task the change from unprimed.

    `regions` is regions.parquet, and only the items of `trials` count. A sentence that lacks a
    region counts as 0, so the regions' effects add up to the sentence's.
    """
    items = trials.assign(set_id=set_ids(trials)).drop_duplicates("item").set_index("item")
    regions = regions[regions["item"].isin(items.index)].eval("shift = logp - logp_unprimed")
    structures = list(trials["target_structure"].unique())
    rows = []
    for own, other in zip(structures, reversed(structures), strict=True):
        signs = {DEMONSTRATION: 1} if own == other else {own: 1, other: -1}
        parts = regions[regions["target_structure"] == own]
        parts = parts.assign(shift=parts["shift"] * parts["prime_structure"].astype(str).map(signs))
        sums = parts.groupby(["region", "item"], observed=True)["shift"].sum()
        for region in parts.groupby("region", observed=True)["number"].mean().sort_values().index:
            estimate = sampled_mean(items, sums[region].reindex(items.index, fill_value=0))
            rows.append({"target_structure": own, "region": region, **asdict(estimate)})
    return pd.DataFrame(rows).rename(columns={"mean": "effect"}).dropna(axis=1)
