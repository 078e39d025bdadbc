"""Where in the target the priming effect lies."""

from dataclasses import asdict

import pandas as pd

from ife.analysis.fitting import estimate_mean
from ife.records import DEMONSTRATION

CELL = ["target_structure", "prime_structure", "prime_group"]


def region_effects(sums: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    """Sinclair et al.'s effect by region, or in a task the change from unprimed.

    `sums` has the summed `shift` and `number` of each region in each `CELL`, and their `count`. A
    sentence that lacks a region counts as 0, so the regions' effects add up to the sentence's.
    """
    shifts = sums["shift"].unstack("region", fill_value=0).div(trials.groupby(CELL).size(), axis=0)
    places = sums.groupby(["target_structure", "region"]).sum()
    structures = list(trials["target_structure"].unique())
    rows = []
    for own in structures:
        if len(structures) == 1:
            by_group = shifts.loc[own].loc[DEMONSTRATION]
        else:
            other = next(structure for structure in structures if structure != own)
            by_group = shifts.loc[own].loc[own] - shifts.loc[own].loc[other]
        for region in (places["number"] / places["count"])[own].sort_values().index:
            estimate = asdict(estimate_mean(by_group[region]))
            rows.append({"target_structure": own, "region": region, **estimate})
    return pd.DataFrame(rows).rename(columns={"mean": "effect"}).dropna(axis=1)
