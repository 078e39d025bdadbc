"""The effect of each single prime, and on each region of the target."""

from dataclasses import asdict

import pandas as pd

from ife.analysis.fitting import estimate_mean
from ife.analysis.statistics import prime_residuals
from ife.records import DEMONSTRATION

_CELL = ["target_structure", "prime_structure", "prime_group"]


def prime_effects(pairs: pd.DataFrame) -> pd.DataFrame:
    """Its targets' mean `shift`, minus the targets' own effects where the design shows those."""
    parts = []
    for structure, subset in pairs.groupby("prime_structure", sort=False):
        primes = prime_residuals(subset, "shift")
        part = primes[["prime_group"]].assign(
            prime_structure=structure,
            prime=primes["prime"],
            targets=primes["count"],
            effect=primes["value"] + primes["sum"] / primes["count"],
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
    verbs = trials.drop_duplicates("item").set_index("item")["prime_group"].astype("category")
    regions = regions.join(verbs, on="item", how="inner").eval("shift = logp - logp_unprimed")
    sums = regions.groupby([*_CELL, "region"], observed=True)["shift"].sum().unstack(fill_value=0)
    shifts = sums.div(trials.groupby(_CELL).size(), axis=0)
    places = regions.groupby(["target_structure", "region"], observed=True)["number"].mean()
    structures = list(trials["target_structure"].unique())
    rows = []
    for own, other in zip(structures, reversed(structures), strict=True):
        after = shifts.loc[own]
        by_group = after.loc[DEMONSTRATION] if own == other else after.loc[own] - after.loc[other]
        for region in places[own].sort_values().index:
            estimate = asdict(estimate_mean(by_group[region]))
            rows.append({"target_structure": own, "region": region, **estimate})
    return pd.DataFrame(rows).rename(columns={"mean": "effect"}).dropna(axis=1)
