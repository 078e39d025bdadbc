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
    limit = float(table["effect"].abs().max()) or 1.0
    titles = {False: "the prime's vector", True: "a random vector"}
    return {
        "effect": [
            Panel(titles[control], _cells(own, "effect"), "priming effect", -limit, limit, True)
            for control, own in table.groupby("control")
        ]
    }


def _cells(rows: pd.DataFrame, value: str) -> pd.DataFrame:
    return rows.pivot(index="layer", columns="position", values=value)[rows["position"].unique()]
