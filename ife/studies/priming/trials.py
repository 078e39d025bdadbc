"""The table of trials, ready for lme4, and that of the primes' error signals."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ife.records import ANSWER, Corpus, UserError
from ife.scoring.scores import Scores
from ife.scoring.segments import Segments

_ROUNDING = 1e-6
_ROLES = ("prime", "target")
_DESIGN = ["item", *(role + part for role in _ROLES for part in ("_group", "_structure", ""))]
# A user's column may not take a name that has a meaning in some other job.
_RESERVED = re.compile(
    "logp|logp_unprimed|context|prime_(logp|loss_before|loss_after|gradient_norm)"
)


def exposure_column(corpus: Corpus) -> pd.Series:
    exposures = pd.Series([exposure for item in corpus.items for exposure in item.exposures])
    return exposures.repeat(len(corpus.structures)).reset_index(drop=True)


def design_table(corpus: Corpus) -> pd.DataFrame:
    """All that is known of the trials before they are scored."""
    rows = (
        (number, item.prime.group, *prime, item.target.group, *target)
        for number, item in enumerate(corpus.items, 1)
        for prime in zip(corpus.prime_structures, item.prime.sentences, strict=False)
        for target in zip(corpus.structures, item.target.sentences, strict=True)
    )
    design = pd.DataFrame(rows, columns=_DESIGN)
    further: dict[str, Any] = {}
    for role in _ROLES:
        words = pd.DataFrame([getattr(item, role).words for item in corpus.items])
        further |= dict(
            words.add_prefix(f"{role}_").take(design["item"] - 1).reset_index(drop=True)
        )
    columns = dict(design)
    if not (exposure := exposure_column(corpus)).equals(design["prime"]):
        columns["context"] = exposure.str.replace("\n", " ")
    for name, values in (further | dict(corpus.extras)).items():
        while name in columns or _RESERVED.fullmatch(name):
            name = f"file_{name}"
        columns[name] = values
    return pd.DataFrame(columns)


def trial_table(
    corpus: Corpus, design: pd.DataFrame, scores: Scores, gradients: Scores | None
) -> pd.DataFrame:
    exposure, prime, target = exposure_column(corpus), design["prime"], design["target"]
    measured = {
        "logp": scores.logps(exposure, target),
        "logp_unprimed": scores.logps("", target),
        "prime_logp": scores.logps_at(scores.find_primes(prime)),
        **scores.covariates(exposure),
    }
    if gradients:
        measured["prime_gradient_norm"] = gradients.covariates(prime)["gradient_norm"]
    return pd.concat(
        [design[_DESIGN], pd.DataFrame(measured), design.drop(columns=_DESIGN)], axis=1
    )


def answers_only(
    trials: pd.DataFrame, corpus: Corpus, scores: Scores, margins: Scores
) -> pd.DataFrame:
    """In a task, every log-prob is that of the answer alone."""
    segments = Segments(corpus.prime_regions | corpus.target_regions)

    def answer(sentences: pd.Series, of: Scores, rows: NDArray[np.intp]) -> pd.DataFrame:
        sums = segments.sums(sentences, of.rows.take(rows)).query(f"name == '{ANSWER}'")
        sums.index = sentences.index
        if (sums["tokens"] == 0).any():
            raise UserError(
                f"In {sentences[sums['tokens'].idxmin()]!r} the answer has no token of its own, "
                "since the tokenizer joins it to what follows. Change corpus.template."
            )
        return sums

    def is_correct(before: pd.Series | str, sentences: pd.Series) -> pd.Series:
        rows = margins.find(before, sentences)
        return answer(sentences[rows >= 0], margins, rows[rows >= 0])["logp"] > -_ROUNDING

    exposure, prime, target = exposure_column(corpus), trials["prime"], trials["target"]
    demonstration = answer(prime, scores, scores.find_primes(prime))
    trials = trials.assign(
        logp=answer(target, scores, scores.find(exposure, target))["logp"],
        logp_unprimed=answer(target, scores, scores.find("", target))["logp"],
        prime_logp=demonstration["logp"],
        prime_answer_tokens=demonstration["tokens"],
        prime_correct=is_correct("", prime),
        target_correct=is_correct("", target),
    )
    if (margins.find(exposure, target) >= 0).any():  # empty after a control
        trials["correct"] = is_correct(exposure, target).astype("boolean")
    return trials


def signal_table(corpus: Corpus, scores: Scores, gradients: Scores | None) -> pd.DataFrame:
    """A row for each prime. A region that a prime lacks has surprisal 0."""
    primes = pd.Series(list(corpus.prime_regions), name="prime")
    rows = scores.find_primes(primes)
    sums = Segments(corpus.prime_regions).sums(primes, scores.rows.take(rows)).astype({"name": str})
    by_region = sums.groupby(["row", "name"])["logp"].sum().unstack(fill_value=0)
    by_region = 0 - by_region[sums["name"].unique()].reset_index(drop=True)
    parts = [
        primes.to_frame().assign(surprisal=-scores.logps_at(rows)),
        by_region.rename(columns=lambda name: f"surprisal_{name.replace(' ', '_')}"),
        *([gradients.covariates(primes)] if gradients else []),
    ]
    return pd.concat(parts, axis=1)
