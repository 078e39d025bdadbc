"""What the model must do for a corpus."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from ife.modes.mode import Measurement, Mode
from ife.modes.unprimed import Unprimed
from ife.pipeline.share import Stage
from ife.records import Corpus, Item, RefusedText, Unit, UserError, as_one_text


def units_of(items: Iterable[Item], extras: Sequence[Unit] = ()) -> list[Unit]:
    targets: dict[str, dict[str, None]] = defaultdict(dict)  # an ordered set for each exposure
    for item in items:
        for exposure in item.exposures:
            targets[exposure].update(dict.fromkeys(item.target.sentences))
    for extra in extras:
        targets[extra.prime].update(dict.fromkeys(extra.targets))
    return [Unit(exposure, tuple(met)) for exposure, met in targets.items()]


def on_their_own(measurement: Measurement, sentences: Iterable[str]) -> Stage:
    return Stage(measurement, [Unit("", (sentence,)) for sentence in set(sentences)])


def trial_stages(corpus: Corpus, mode: Mode, extras: Sequence[Unit] = ()) -> list[Stage]:
    """Unprimed, then primed. `extras` are further texts to score after some of the primes."""
    units = units_of(corpus.items, extras)
    primes = corpus.distinct_primes()
    if mode.scores_primes:
        primes -= {unit.prime for unit in units}
    sentences = primes.union(*(unit.targets for unit in units))
    return [on_their_own(Unprimed(), sentences), Stage(mode.for_corpus(corpus), units)]


@contextmanager
def naming_rows(corpus: Corpus) -> Iterator[None]:
    """Says where in the corpus a refused text stands."""
    try:
        yield
    except RefusedText as error:
        raise UserError(f"{_place_of(error, corpus)}{error}") from error


def _place_of(error: RefusedText, corpus: Corpus) -> str:
    if request := error.request:
        for number, item in enumerate(corpus.items, 1):
            contexts = list(map(as_one_text, item.exposures))
            texts = (*contexts, *item.prime.sentences, *item.target.sentences)
            if request.text in texts and request.context in ("", *contexts):
                return f"{item.origin or f'Item {number}'}: "
    return ""
