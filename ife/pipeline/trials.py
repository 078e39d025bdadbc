"""The table of trials: four rows for each item, ready for lme4."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ife.pipeline.scores import Scores
from ife.records import TRIALS_PER_ITEM, Corpus, Twins
from ife.store.rows import OWN


def trial_table(corpus: Corpus, scores: Scores) -> pd.DataFrame:
    count = len(corpus.items)
    item = np.arange(count).repeat(TRIALS_PER_ITEM)
    prime_side, target_side = np.tile([0, 0, 1, 1], count), np.tile([0, 1, 0, 1], count)
    primes = [each.prime for each in corpus.items]
    targets = [each.target for each in corpus.items]

    def sentences(role: str, twins: Sequence[Twins], side: NDArray[np.int64]) -> pd.DataFrame:
        table = pd.DataFrame(
            [
                (pair.group, structure, sentence)
                for pair in twins
                for structure, sentence in zip(corpus.structures, pair.sentences, strict=True)
            ],
            columns=[f"{role}_group", f"{role}_structure", role],
        )
        return _rows(table, 2 * item + side)

    def words(role: str, twins: Sequence[Twins]) -> pd.DataFrame:
        return _rows(pd.DataFrame([pair.words for pair in twins]).add_prefix(f"{role}_"), item)

    prime_columns = sentences("prime", primes, prime_side)
    target_columns = sentences("target", targets, target_side)
    prime, target = prime_columns["prime"], target_columns["target"]
    logps = {
        "logp": scores.logps(prime, target),
        "logp_unprimed": scores.logps("", target),
        "prime_logp": scores.logps(prime, OWN),
    }
    parts = [
        pd.DataFrame({"item": item + 1}),
        prime_columns,
        target_columns,
        pd.DataFrame(logps),
        scores.covariates(prime),
        words("prime", primes),
        words("target", targets),
    ]
    return pd.concat(parts, axis=1)


def _rows(table: pd.DataFrame, positions: NDArray[np.int64]) -> pd.DataFrame:
    return table.take(positions).reset_index(drop=True)
