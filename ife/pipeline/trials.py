"""The table of trials: four rows for each item, ready for lme4."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ife.pipeline.scoring import Scores
from ife.records import TRIALS_PER_ITEM, Corpus, Twins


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

    logps = {
        prime: dict(zip(scored.unit.targets, scored.target_logps, strict=True))
        for prime, scored in scores.by_prime.items()
    }
    by_trial = pd.DataFrame(
        [
            (logps[prime][target], scores.unprimed[target])
            for each in corpus.items
            for prime in each.prime.sentences
            for target in each.target.sentences
        ],
        columns=["logp", "logp_unprimed"],
    )
    scored_primes = (scores.by_prime[prime] for pair in primes for prime in pair.sentences)
    by_prime = pd.DataFrame([{"prime_logp": s.prime_logp, **s.covariates} for s in scored_primes])
    parts = [
        pd.DataFrame({"item": item + 1}),
        sentences("prime", primes, prime_side),
        sentences("target", targets, target_side),
        by_trial,
        _rows(by_prime, 2 * item + prime_side),
        words("prime", primes),
        words("target", targets),
    ]
    return pd.concat(parts, axis=1)


def _rows(table: pd.DataFrame, positions: NDArray[np.int64]) -> pd.DataFrame:
    return table.take(positions).reset_index(drop=True)
