"""Tables by layer and position as heat maps, for a figure or for the dashboard."""

from typing import NamedTuple

import pandas as pd


class Panel(NamedTuple):
    title: str
    cells: pd.DataFrame
    unit: str
    low: float
    high: float
    is_signed: bool = False


def probe_panels(table: pd.DataFrame) -> dict[str, list[Panel]]:
    """By label. A label's panels share their scale."""
    panels = {}
    for label, rows in table.groupby("label", sort=False):
        scale = ("accuracy", 0.5, 1.0)
        if label == "continuous":
            scale = ("mean absolute error", 0.0, float(rows["score"].max()))
        panels[label] = [
            Panel(
                f"{label}, {probe}{', shuffled' if control else ''}", _cells(own, "score"), *scale
            )
            for (control, probe), own in rows.groupby(["control", "probe"])
        ]
    return panels


def vector_panels(table: pd.DataFrame) -> dict[str, list[Panel]]:
    own, random = (table[table["control"] == is_control] for is_control in (False, True))
    maps = {
        "the prime's vector": _cells(own, "effect"),
        "a random vector": _cells(random, "effect"),
    }
    if "positive_effect" in table:
        maps["its structure's mean vector"] = _cells(own, "positive_effect")
    limit = max(float(cells.abs().max(axis=None)) for cells in maps.values()) or 1.0
    scale = "priming effect", -limit, limit, True
    return {"effect": [Panel(title, cells, *scale) for title, cells in maps.items()]}


def _cells(rows: pd.DataFrame, value: str) -> pd.DataFrame:
    return rows.pivot(index="layer", columns="position", values=value)[rows["position"].unique()]
