"""The table of trials, ready for lme4, and the table of primes."""

import re
from collections.abc import Sequence

import pandas as pd
import pyarrow as pa

from ife.analysis.breakdown import prime_effects
from ife.pipeline.scores import Scores
from ife.pipeline.segments import Segments
from ife.records import ANSWER, Corpus, Twins, regions_by_sentence

_ROUNDING = 1e-6
# A user's column may not take a name that has a meaning in some other job.
_RESERVED = re.compile("context|prime_(loss_before|loss_after|gradient_norm)")


def exposure_column(corpus: Corpus) -> pd.Series:
    exposures = pd.Series([exposure for item in corpus.items for exposure in item.exposures])
    return exposures.repeat(len(corpus.structures)).reset_index(drop=True)


def trial_table(corpus: Corpus, scores: Scores) -> pd.DataFrame:
    rows = (
        (number, item.prime.group, *prime, item.target.group, *target)
        for number, item in enumerate(corpus.items, 1)
        for prime in zip(corpus.prime_structures, item.prime.sentences, strict=False)
        for target in zip(corpus.structures, item.target.sentences, strict=True)
    )
    roles = [
        f"{role}{part}" for role in ("prime", "target") for part in ("_group", "_structure", "")
    ]
    design = pd.DataFrame(rows, columns=["item", *roles])
    primes = [each.prime for each in corpus.items]
    targets = [each.target for each in corpus.items]

    def words(role: str, twins: Sequence[Twins]) -> pd.DataFrame:
        table = pd.DataFrame([pair.words for pair in twins]).add_prefix(f"{role}_")
        return table.take(design["item"] - 1).reset_index(drop=True)

    exposure, target = exposure_column(corpus), design["target"]
    measured = {
        "logp": scores.logps(exposure, target),
        "logp_unprimed": scores.logps("", target),
        "prime_logp": scores.logps_at(scores.find_primes(design["prime"])),
    }
    if not exposure.equals(design["prime"]):
        measured["context"] = exposure.str.replace("\n", " ")
    own = [design, pd.DataFrame(measured)]
    trials = pd.concat([*own, scores.covariates(exposure)], axis=1)
    further = {**words("prime", primes), **words("target", targets), **corpus.extras}
    for name, values in further.items():
        while name in trials or _RESERVED.fullmatch(name):
            name = f"file_{name}"
        trials[name] = values
    return trials


def answers_only(
    trials: pd.DataFrame, corpus: Corpus, scores: Scores, margins: Scores
) -> pd.DataFrame:
    """In a task, every log-prob is that of the answer alone."""
    segments = Segments(
        regions_by_sentence(t for item in corpus.items for t in (item.prime, item.target))
    )

    def answer(role: str, rows: pa.Table) -> pd.DataFrame:
        return segments.sums(trials[role], rows).query(f"name == '{ANSWER}'").reset_index()

    exposure, prime, target = exposure_column(corpus), trials["prime"], trials["target"]
    demonstration = answer("prime", scores.rows.take(scores.find_primes(prime)))
    return trials.assign(
        logp=answer("target", scores.rows.take(scores.find(exposure, target)))["logp"],
        logp_unprimed=answer("target", scores.rows.take(scores.find("", target)))["logp"],
        prime_logp=demonstration["logp"],
        prime_answer_tokens=demonstration["tokens"],
        **{
            f"{role}_correct": answer(role, margins.rows.take(margins.find("", trials[role])))[
                "logp"
            ]
            > -_ROUNDING
            for role in ("prime", "target")
        },
    )


def prime_table(
    corpus: Corpus, pairs: pd.DataFrame, scores: Scores, gradients: Scores | None
) -> pd.DataFrame:
    """Each prime's effect beside its error signals. A region that a prime lacks has surprisal 0."""
    primes = prime_effects(pairs)
    rows = scores.find_primes(primes["prime"])
    segments = Segments(regions_by_sentence(item.prime for item in corpus.items))
    sums = segments.sums(primes["prime"], scores.rows.take(rows)).astype({"name": str})
    by_region = sums.groupby(["row", "name"])["logp"].sum().unstack(fill_value=0)
    by_region = 0 - by_region[sums["name"].unique()].reset_index(drop=True)
    parts = [
        primes.assign(surprisal=-scores.logps_at(rows)),
        by_region.rename(columns=lambda name: f"surprisal_{name.replace(' ', '_')}"),
        *([gradients.covariates(primes["prime"])] if gradients else []),
    ]
    return pd.concat(parts, axis=1)
