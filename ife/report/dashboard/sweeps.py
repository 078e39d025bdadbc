"""Where runs stand along a swept setting, for the page and for the figure alike."""

from collections.abc import Mapping, Sequence
from math import log10
from typing import Any, NamedTuple

from ife.runs.labels import Settings, label, numbers_in, shown

_OF_THE_MODE = ("mode.", "optimizer.")
_LOG_FROM = 8  # the ratio of the largest value to the smallest


class Place(NamedTuple):
    run: int
    line: str
    """A line joins the runs that agree in all else but the seed."""
    tick: str
    x: float | None
    """None for a concat run that is the line's reference."""


class Axis(NamedTuple):
    key: str
    is_numeric: bool
    places: list[Place]

    @property
    def has_line(self) -> bool:
        points = {(place.line, place.x) for place in self.places if place.x is not None}
        return len(points) > len({line for line, _ in points})


def sweep_axes(runs: Mapping[int, Settings], keys: Sequence[str]) -> list[Axis]:
    """Those that most look like a sweep come first."""
    axes = [_axis(runs, key, keys) for key in keys]
    axes = [axis for axis in axes if len({place.x for place in axis.places} - {None}) > 1]
    return sorted(axes, key=lambda a: (not a.has_line, a.key == "seed", not a.is_numeric))


def _axis(runs: Mapping[int, Settings], key: str, keys: Sequence[str]) -> Axis:
    having = {number: run for number, run in runs.items() if key in run}
    values = {run[key] for run in having.values()}
    # A model's main revision has no number, and should not cost its checkpoints their axis.
    numbers = numbers_in(values - ({None, "main"} if key == "model.revision" else set()))
    own = [key]
    if len(numbers) > 1:
        having = {number: run for number, run in having.items() if run[key] in numbers}
    else:
        numbers = {}
        if key.endswith(".name"):  # each mode, model or corpus stands with its own settings
            group = _OF_THE_MODE if key == "mode.name" else key.removesuffix("name")
            own = [each for each in keys if each.startswith(group)]
    ticks = {n: label(run, own) if own[1:] else shown(run[key]) for n, run in having.items()}
    if numbers:
        scale = _scale(set(numbers.values()))
        xs = {ticks[n]: scale[numbers[run[key]]] for n, run in having.items()}
    else:
        by = ["model.parameters"] * (key == "model.name") + own
        ordered = sorted(having, key=lambda n: [_sortable(having[n].get(each)) for each in by])
        xs = {tick: x for x, tick in enumerate(dict.fromkeys(map(ticks.__getitem__, ordered)))}

    others = [each for each in keys if each not in (*own, "seed")]
    telling = [k for k in others if len({shown(run.get(k)) for run in having.values()}) > 1]
    lines = {n: label(run, telling) if telling else "" for n, run in having.items()}
    places = [Place(n, lines[n], ticks[n], xs[ticks[n]]) for n in having]
    if key.startswith(_OF_THE_MODE):
        shared = [each for each in others if not each.startswith(_OF_THE_MODE)]
        grounds = dict.fromkeys((lines[n], tuple(map(r.get, shared))) for n, r in having.items())
        places += [
            Place(n, line, "concat", None)
            for n, run in runs.items()
            if key not in run and run.get("mode.name") == "concat"
            for line, ground in grounds
            if ground == tuple(map(run.get, shared))
        ]
    return Axis(key, bool(numbers), places)


def _scale(numbers: set[float]) -> dict[float, float]:
    """Logarithmic where the numbers span a wide range. Then 0 stands a little to the left."""
    least = min(numbers - {0}, default=0)
    if least <= 0 or max(numbers) < _LOG_FROM * least:
        return {number: number for number in numbers}
    return {number: log10(number or least / 10) for number in numbers}


def _sortable(value: Any) -> tuple[float, str]:
    return (value, "") if isinstance(value, int | float) else (0, str(value))
