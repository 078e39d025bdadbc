"""A job's scores, ready to be looked up by their text."""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from ife.records import Unit
from ife.store.rows import OWN, makers, sentence_logps


class Scores:
    def __init__(self, tables: Sequence[pa.Table]) -> None:
        """Two jobs may have stored the same trial. The first of its rows counts."""
        rows = pa.concat_tables(tables)
        keys = rows.select(["prime", "target"]).to_pandas()
        is_first = ~keys.duplicated().to_numpy()
        self.rows = rows.filter(is_first)
        self._index = pd.MultiIndex.from_frame(keys[is_first])

    def find(self, primes: ArrayLike, targets: ArrayLike) -> NDArray[np.intp]:
        """Each pair's row, or -1. Either argument may be one text for all."""
        wanted = pd.MultiIndex.from_frame(pd.DataFrame({"prime": primes, "target": targets}))
        found: NDArray[np.intp] = self._index.get_indexer(wanted)
        return found

    def logps(self, primes: ArrayLike, targets: ArrayLike) -> NDArray[np.float64]:
        return self.logps_at(self.find(primes, targets))

    def logps_at(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        if (rows < 0).any():
            raise LookupError("The mode did not deliver every score.")
        return self._sentence_logps[rows]

    def find_primes(self, primes: ArrayLike) -> NDArray[np.intp]:
        """The rows of primes' own scores, which come with their trials in most modes."""
        with_trials = self.find(primes, OWN)
        return np.where(with_trials < 0, self.find("", primes), with_trials)

    def without_own_scores(self, primes: Sequence[str]) -> list[str]:
        return list(compress(primes, self.find_primes(list(primes)) < 0))

    def covariates(self, primes: ArrayLike) -> pd.DataFrame:
        distinct, places = np.unique(self.find(primes, OWN), return_inverse=True)
        if distinct[0] < 0:
            return pd.DataFrame()
        table = pd.DataFrame(map(dict, self.rows["covariates"].take(distinct).to_pylist()))
        return table.take(places).reset_index(drop=True)

    def left_of(self, units: Sequence[Unit]) -> list[Unit]:
        """What of these units has no score yet."""
        if not len(self.rows) or not units:
            return list(units)
        pairs = [(unit.prime, target) for unit in units for target in unit.targets or [OWN]]
        is_missing = iter(self.find(*map(list, zip(*pairs, strict=True))) < 0)
        left = [(u.prime, [t for t in u.targets or [OWN] if next(is_missing)]) for u in units]
        return [Unit(prime, tuple(filter(None, targets))) for prime, targets in left if targets]

    @cached_property
    def _sentence_logps(self) -> NDArray[np.float64]:
        return sentence_logps(self.rows)


def describe_makers(all_scores: Sequence[Scores]) -> dict[str, Any]:
    """Where processes or earlier runs differ in how they scored, "a+b" names both ways."""
    found = [maker for scores in all_scores for maker in makers(scores.rows)]
    ways = [maker["scoring"] for maker in found]
    return found[-1] | {"scoring": {k: "+".join(sorted({w[k] for w in ways})) for k in ways[-1]}}
