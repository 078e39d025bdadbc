"""A job's scores, ready to be looked up by their text."""

from collections.abc import Sequence
from functools import cached_property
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
        rows = self.find(primes, targets)
        if (rows < 0).any():
            raise LookupError("The mode did not deliver every score.")
        return self._sentence_logps[rows]

    def covariates(self, primes: ArrayLike) -> pd.DataFrame:
        distinct, places = np.unique(self.find(primes, OWN), return_inverse=True)
        table = pd.DataFrame(map(dict, self.rows["covariates"].take(distinct).to_pylist()))
        return table.take(places).reset_index(drop=True)

    def left_of(self, units: Sequence[Unit]) -> list[Unit]:
        """What of these units has no score yet."""
        if not len(self.rows) or not units:
            return list(units)
        primes = [unit.prime for unit in units for _ in unit.targets]
        is_missing = iter(self.find(primes, [t for unit in units for t in unit.targets]) < 0)
        left = (Unit(u.prime, tuple(t for t in u.targets if next(is_missing))) for u in units)
        return [unit for unit in left if unit.targets]

    def describe(self) -> dict[str, Any]:
        """Where processes or earlier runs differ in how they scored, "a+b" names both ways."""
        *others, latest = makers(self.rows)
        ways = [maker["scoring"] for maker in (*others, latest)]
        scoring = {key: "+".join(sorted({way[key] for way in ways})) for key in latest["scoring"]}
        return latest | {"scoring": scoring}

    @cached_property
    def _sentence_logps(self) -> NDArray[np.float64]:
        return sentence_logps(self.rows)
