"""From a corpus to every score that its trials need."""

import gc
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ife.backends.language_model import LanguageModel
from ife.modes.mode import Mode
from ife.records import Corpus, Request, Unit, UnitScores, UserError

_SENTENCES_PER_BATCH = 4096


@dataclass(frozen=True)
class Scores:
    by_prime: dict[str, UnitScores]
    unprimed: dict[str, float]
    """By target sentence."""


def units_of(corpus: Corpus) -> list[Unit]:
    targets: dict[str, dict[str, None]] = defaultdict(dict)  # an ordered set for each prime
    for item in corpus.items:
        for prime in item.prime.sentences:
            targets[prime].update(dict.fromkeys(item.target.sentences))
    return [Unit(prime, tuple(met)) for prime, met in targets.items()]


def score_corpus(
    corpus: Corpus, model: LanguageModel, mode: Mode, on_progress: Callable[[int, int], None]
) -> Scores:
    """`on_progress` gets the number of distinct trials done, and their total."""
    units = units_of(corpus)
    unprimed = _score_unprimed(model, sorted({t for unit in units for t in unit.targets}))
    by_prime: dict[str, UnitScores] = {}
    done, total = 0, sum(len(unit.targets) for unit in units)
    on_progress(done, total)

    def deliver(finished: Sequence[UnitScores]) -> None:
        nonlocal done
        for scores in finished:
            prime = scores.unit.prime
            _require_finite([scores.prime_logp, *scores.target_logps], f"after {prime!r}")
            by_prime[prime] = scores
            done += len(scores.target_logps)
        on_progress(done, total)

    gc.freeze()  # or the collector walks the whole corpus again for every batch
    try:
        mode.run(model, units, deliver)
    finally:
        gc.unfreeze()
    return Scores(by_prime, unprimed)


def _score_unprimed(model: LanguageModel, sentences: list[str]) -> dict[str, float]:
    batches = (
        [Request(sentence) for sentence in sentences[start : start + _SENTENCES_PER_BATCH]]
        for start in range(0, len(sentences), _SENTENCES_PER_BATCH)
    )
    with model.fixed_weights():
        logps = [float(values.sum()) for batch in model.score_each(batches) for values in batch]
    _require_finite(logps, "with no prime")
    return dict(zip(sentences, logps, strict=True))


def _require_finite(logps: Iterable[float], when: str) -> None:
    if not all(map(math.isfinite, logps)):
        raise UserError(
            f"The model gave a log-prob that is not finite {when}. Try model.dtype=float32 or, in "
            "fine-tuning, a lower optimizer.lr."
        )
