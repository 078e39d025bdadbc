"""Priming at each level of the user's factors, and how the levels differ.

Every estimate is a weighted sum of cell means. Its interval allows for the items that resemble
each other because they share a label, a prime or a target.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtridf, stdtrit

from ife.analysis.controls import control_table
from ife.analysis.fitting import MIN_POINTS, Numbers, t_test
from ife.analysis.selection import with_users_names
from ife.analysis.statistics import Crossing
from ife.analysis.uncertainty import Part
from ife.records import DEMONSTRATION, ITEM_COLUMN, UserError
from ife.text_file import spelt_alike

type Codes = NDArray[np.intp]
type _Weights = Mapping[int, int]

EVERY_ITEM = "all items"
_MOST_LEVELS, _MOST_LEVELS_PAIRED, _MOST_CELLS = 250, 6, 250
_CONTRAST = ["kind", "factor", "contrast", "estimate", "ci_low", "ci_high", "se", "p", "items"]


class ByFactor(NamedTuple):
    effects: pd.DataFrame
    contrasts: pd.DataFrame
    conditions: list[str]
    """Of the primes. `effects` has a column `after_` each."""


def factor_table(
    trials: pd.DataFrame,
    structures: Sequence[str],
    norms: pd.DataFrame | None,
    names: Sequence[str],
) -> pd.DataFrame:
    """Each item's level of each factor. A baseline's own row may leave it out."""
    # The user's own column has `file_` before it where its name has a meaning here.
    spelt = {str(title).casefold(): title for title in trials} | {title: title for title in trials}
    titles = {
        name: spelt.get(f"file_{name}") or spelt.get(name) or spelt.get(name.casefold(), name)
        for name in names
    }
    named = with_users_names(trials).assign(item=trials["item"])
    table = control_table(named, structures, norms, list(titles.values()), noun="factor")
    is_main = trials["prime_structure"].isin([*structures, DEMONSTRATION])
    factors = {}
    for name, title in titles.items():
        cells = pd.Series(spelt_alike(table[title].tolist()), trials.index)
        by_item = cells[is_main].groupby(trials["item"][is_main])
        if (varies := by_item.nunique() > 1).any():
            raise UserError(
                f"The factor '{name}' differs among the trials of item {varies.idxmax()}, and "
                "priming compares those with each other. Use a column that they share."
            )
        if (count := (values := by_item.first()).nunique()) > _MOST_LEVELS:
            raise UserError(
                f"The factor '{name}' has {count:,} levels, and the limit is {_MOST_LEVELS}. Add a "
                "column that merges them, such as low and high."
            )
        codes, levels = pd.factorize(values, sort=True)
        labels = [str(v).removesuffix(".0") if isinstance(v, float) else str(v) for v in levels]
        labels += ["(empty)"] * int(codes.min() < 0)
        factors[name] = pd.Series(
            pd.Categorical.from_codes(codes % len(labels), labels), values.index
        )
    return pd.DataFrame(factors)


def by_factor(pairs: pd.DataFrame, structures: Sequence[str], factors: pd.DataFrame) -> ByFactor:
    """`pairs` has every condition. With no `factors`, all the items make one level."""
    is_task = len(structures) == 1
    main = [DEMONSTRATION] if is_task else list(structures)
    items = pairs[pairs["prime_structure"] == main[0]].set_index("item")
    after = pairs.pivot(
        index="item", columns="prime_structure", values="shift" if is_task else "share"
    ).reindex(items.index)
    controls = sorted(after.columns.difference(main))
    priming = after[main[0]] - (0 if is_task else after[main[1]])
    if factors.columns.empty:
        factors = pd.DataFrame({"": EVERY_ITEM}, items.index, dtype="category")
    factors = factors.reindex(items.index).apply(lambda each: each.cat.remove_unused_categories())
    samples, effects, contrasts = _samples(items), [], []

    for names in (*combinations(factors, 1), *combinations(factors, 2)):
        levels = [list(factors[name].cat.categories) for name in names]
        shape, factor = tuple(map(len, levels)), ":".join(names)
        if np.prod(shape) > _MOST_CELLS and len(names) > 1:
            continue
        codes = np.ravel_multi_index([factors[name].cat.codes for name in names], shape)
        cells = _Cells(np.asarray(codes), samples)
        for cell, level in enumerate(map(":".join, product(*levels))):
            if cell not in cells.rows:
                continue
            found = cells.estimate(priming, {cell: 1})
            row = {"factor": factor, "level": level, "priming": found["estimate"]}
            row |= {key: found[key] for key in ("ci_low", "ci_high", "items")}
            for name in (*main, *controls):
                mean = cells.estimate(after[name], {cell: 1})
                row[f"after_{name}"] = mean["estimate"]
                row |= {f"after_{name}_{end}": mean[end] for end in ("ci_low", "ci_high")}
            effects.append(row)
            for name, control in product(main, controls):
                found = cells.estimate(after[name] - after[control], {cell: 1})
                words = f"{name} minus {control}, at {level}"
                contrasts.append({"kind": "baseline", "factor": factor, "contrast": words, **found})
        kind = "difference" if len(names) == 1 else "interaction"
        contrasts += [
            {"kind": kind, "factor": factor, "contrast": words, **cells.estimate(priming, weights)}
            for words, weights in _contrasts(levels)
        ]
    table = pd.DataFrame(contrasts, columns=_CONTRAST).dropna(subset="estimate")
    table = table.sort_values("kind", key=lambda kind: kind == "baseline", kind="stable")
    return ByFactor(pd.DataFrame(effects), table.reset_index(drop=True), [*main, *controls])


def _contrasts(levels: Sequence[list[str]]) -> Iterator[tuple[str, _Weights]]:
    """A later level minus an earlier one, or among many levels each minus the first."""
    steps = [
        [
            pair
            for pair in combinations(range(len(own)), 2)
            if not pair[0] or len(own) <= _MOST_LEVELS_PAIRED
        ]
        for own in levels
    ]
    for (a, b), *second in product(*steps):
        words = f"{levels[0][b]} minus {levels[0][a]}"
        if not second:
            yield words, {b: 1, a: -1}
        for c, d in second:
            n = len(levels[1])
            weights = {b * n + d: 1, a * n + d: -1, b * n + c: -1, a * n + c: 1}
            yield f"({words}) at {levels[1][d]} minus at {levels[1][c]}", weights


def _samples(items: pd.DataFrame) -> list[list[Codes]]:
    """What another study would draw anew: labels, primes and targets, each from coarse to fine."""

    def codes(*columns: Any) -> list[Codes]:
        """An item with no value is like no other."""
        found = (pd.factorize(items[name])[0] for name in columns)
        return [np.where(each < 0, each.max() + 1 + np.cumsum(each < 0), each) for each in found]

    labels = [name for name in items if ITEM_COLUMN.fullmatch(str(name))]
    labels = [name for name in labels if not items[name].dropna().is_unique]
    # Where verbs are crossed with targets, they and the sets are the samples, as for the verdict.
    has_verbs = items["prime_group"].nunique() >= MIN_POINTS
    is_crossed = not labels and has_verbs and Crossing(items).is_linked
    return [
        [*codes(*sorted(labels, key=lambda name: items[name].nunique())), np.arange(len(items))],
        codes(*["prime_group"] * is_crossed, "prime"),
        codes(*["set_id"] * is_crossed, "target_id"),
    ]


class _Cells:
    def __init__(self, cell: Codes, samples: list[list[Codes]]) -> None:
        self.rows = pd.Series(cell).groupby(cell).indices

        def varies(codes: Codes) -> bool:
            """Where most cells have just one, as with a level for each verb, it is no sample."""
            return bool(pd.Series(codes).groupby(cell).nunique().gt(1).mean() >= 0.5)

        chosen = [next(filter(varies, each), np.arange(len(cell))) for each in samples]
        # By inclusion and exclusion, two items that share several things count as alike just once.
        self._signs: Counter[bytes] = Counter()
        for size in range(1, len(chosen) + 1):
            for some in combinations(chosen, size):
                both = reduce(lambda a, b: pd.factorize(a * (b.max() + 1) + b)[0], some, 0 * cell)
                self._signs[both.astype(np.intp).tobytes()] -= (-1) ** size

    def estimate(self, values: pd.Series, weights: _Weights) -> dict[str, Any]:
        y = values.to_numpy(float)
        rows = [self.rows.get(cell, np.empty(0, int)) for cell in weights]
        rows = [own[~np.isnan(y[own])] for own in rows]
        found = dict.fromkeys(_CONTRAST[3:], np.nan) | {"items": sum(map(len, rows))}
        if not all(map(len, rows)):
            return found
        sizes = np.array(list(weights.values()), float)
        found["estimate"] = sizes @ [y[own].mean() for own in rows]
        signs = {clusters: sign for clusters, sign in self._signs.items() if sign}
        parts = [_clustered(y, np.frombuffer(each, np.intp), rows, sizes) for each in signs]
        both = np.array([(part.variance, part.squared_margin) for part in parts])
        # The result is never narrower than one kind of cluster alone would make it.
        counts = np.array(list(signs.values()))
        variance, squared_margin = np.maximum(counts @ both, both[counts > 0].max(axis=0))
        if np.isnan(variance):
            return found
        t = np.sqrt(squared_margin / variance) if variance else np.inf
        freedom = stdtridf(0.975, t) if stdtrit(1e6, 0.975) < t < np.inf else 1e6
        return found | t_test(found["estimate"], np.sqrt(variance), freedom)


def _clustered(y: Numbers, clusters: Codes, rows: list[Codes], sizes: Numbers) -> Part:
    """A cluster-robust variance (CR2), with Satterthwaite's degrees of freedom.

    That is the paired t test for a factor within items, and Welch's for one between items.
    """
    own, distinct = pd.factorize(clusters[np.concatenate(rows)])
    places = np.split(own, np.cumsum(list(map(len, rows)))[:-1])
    errors, diagonal, shared = np.zeros(len(distinct)), np.zeros(len(distinct)), []
    for size, cell, place in zip(sizes, rows, places, strict=True):
        residuals, n = y[cell] - y[cell].mean(), len(cell)
        part = np.bincount(place, minlength=len(distinct)) / n
        if part.max() == 1:
            return Part(np.nan, 1)
        errors += size / n * np.bincount(place, residuals, len(distinct)) / np.sqrt(1 - part)
        expected = size**2 * (residuals.var(ddof=1) + 1e-30) / n
        diagonal += expected * part / (1 - part)
        shared.append(part * np.sqrt(expected / (1 - part)))
    # The clusters' errors have the covariance diag(diagonal) - sharedᵀ shared.
    u = np.array(shared)
    lengths = (u**2).sum(axis=0)
    squares = diagonal @ diagonal - 2 * diagonal @ lengths + ((u @ u.T) ** 2).sum()
    return Part(errors @ errors, (diagonal - lengths).sum() ** 2 / squares)
