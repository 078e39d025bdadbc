"""Scores as a table, which is how they travel between processes and how they are stored."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ife.records import UnitScores

OWN = ""
"""In place of a target, marks the row with the prime's own scores and its covariates."""

SCHEMA = pa.schema(
    {
        "prime": pa.large_string(),  # "" for no prime
        "target": pa.large_string(),
        "logps": pa.list_(pa.float32()),
        "ends": pa.list_(pa.int32()),
        "covariates": pa.map_(pa.string(), pa.float64()),
        "made_by": pa.dictionary(pa.int32(), pa.string()),
    }
)


def to_rows(finished: Sequence[UnitScores], made_by: Mapping[str, Any]) -> pa.Table:
    rows: list[tuple[Any, ...]] = []
    for scores in finished:
        prime = scores.unit.prime
        if scores.prime is not None:
            rows.append((prime, OWN, *scores.prime, scores.covariates))
        for target, tokens in zip(scores.unit.targets, scores.targets, strict=True):
            rows.append((prime, target, *tokens, None))
    primes, targets, logps, ends, covariates = zip(*rows, strict=True)
    offsets = np.cumsum([0, *map(len, logps)], dtype=np.int32)
    token_logps = pa.ListArray.from_arrays(offsets, np.concatenate(logps, dtype=np.float32))
    maker = pa.DictionaryArray.from_arrays(np.zeros(len(rows), np.int32), [json.dumps(made_by)])
    return pa.table([primes, targets, token_logps, ends, covariates, maker], schema=SCHEMA)


def sentence_logps(rows: pa.Table) -> NDArray[np.float64]:
    sentence = pc.list_parent_indices(rows["logps"]).to_numpy()
    logps = pc.list_flatten(rows["logps"]).to_numpy()
    return np.bincount(sentence, logps, minlength=len(rows)).astype(np.float64)


def makers(rows: pa.Table) -> list[dict[str, Any]]:
    """Each distinct description of a model at work that stands behind these rows."""
    distinct = pc.unique(rows["made_by"].unify_dictionaries())
    return [json.loads(text) for text in distinct.to_pylist()]
