"""From units to their scores: what the store has, and then what is left."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ife.backends.model import ModelSource
from ife.modes.mode import Mode
from ife.pipeline.post import Post, current_post
from ife.pipeline.scores import Scores
from ife.pipeline.share import UNPRIMED, Loaded, Share, divide
from ife.pipeline.team import lead
from ife.records import Corpus, RefusedText, Unit, UserError
from ife.store.rows import OWN
from ife.store.store import Store

log = logging.getLogger(__name__)


@dataclass
class Effort:
    """What the scoring took."""

    processes: int = 0
    reused_trials: int = 0
    scored_trials: int = 0
    scored_unprimed: int = 0
    load_seconds: float = 0


def units_of(corpus: Corpus, extras: Sequence[Unit] = ()) -> list[Unit]:
    targets: dict[str, dict[str, None]] = defaultdict(dict)  # an ordered set for each prime
    for item in corpus.items:
        for prime in item.prime.sentences:
            targets[prime].update(dict.fromkeys(item.target.sentences))
    for extra in extras:
        targets[extra.prime].update(dict.fromkeys(extra.targets))
    return [Unit(prime, tuple(met)) for prime, met in targets.items()]


def score_corpus(
    corpus: Corpus,
    model: ModelSource,
    mode: Mode,
    store: Store,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    extras: Sequence[Unit] = (),
) -> tuple[Scores, Effort]:
    """`on_progress` gets the number of distinct trials done, and their total.

    `extras` are further texts to score after some of the primes. They do not count as trials.
    """
    not_trials = {OWN, *(text for extra in extras for text in extra.targets)}
    try:
        return _score_units(units_of(corpus, extras), not_trials, model, mode, store, on_progress)
    except RefusedText as error:
        raise UserError(f"{_place_of(error, corpus)}{error}") from error


def _score_units(
    units: Sequence[Unit],
    not_trials: set[str],
    model: ModelSource,
    mode: Mode,
    store: Store,
    on_progress: Callable[[int, int], None],
) -> tuple[Scores, Effort]:
    store.prepare()
    model, identity = model.pin(mode.need, store)
    unprimed_shelf = store.shelf(model.name, identity, {"name": "unprimed"})
    primed_shelf = store.shelf(model.name, identity, mode.identity())
    sentences = {target for unit in units for target in unit.targets}
    tables = [
        unprimed_shelf.read("target", sentences),
        primed_shelf.read("prime", [unit.prime for unit in units]),
    ]
    stored = Scores(tables)
    unprimed = stored.left_of([Unit("", (sentence,)) for sentence in sentences])
    primed = stored.left_of(units)

    post = current_post() if model.copies_share_work else Post()

    def count_trials(targets: Iterable[str]) -> int:
        return sum(target not in not_trials for target in targets)

    total = sum(count_trials(unit.targets) for unit in units)
    effort = Effort(post.size, total - sum(count_trials(unit.targets) for unit in primed))
    if effort.reused_trials:
        log.info("The store has %s of the %s trials.", f"{effort.reused_trials:,}", f"{total:,}")
    if not unprimed and not primed:
        on_progress(total, total)
        return stored, effort

    def on_news(news: Any) -> None:
        if isinstance(news, Loaded):
            effort.load_seconds = max(effort.load_seconds, news.seconds)
        elif isinstance(news, pa.Table):
            tables.append(news)
            if news["prime"][0].as_py():
                primed_shelf.add(news)
                effort.scored_trials += count_trials(news["target"].to_pylist())
            else:
                unprimed_shelf.add(news)
                effort.scored_unprimed += len(news)
        if news is not None:
            on_progress(effort.reused_trials + effort.scored_trials, total)
        unprimed_shelf.save_if_due()
        primed_shelf.save_if_due()

    if post.size > 1:
        log.info("Scoring in %d processes.", post.size)
    parts = divide(unprimed, UNPRIMED.cost, post.size), divide(primed, mode.cost, post.size)
    try:
        lead(post, [Share(model, mode, *part) for part in zip(*parts, strict=True)], on_news)
    finally:
        unprimed_shelf.save()
        primed_shelf.save()
    return Scores(tables), effort


def _place_of(error: RefusedText, corpus: Corpus) -> str:
    if request := error.request:
        for number, item in enumerate(corpus.items, 1):
            primes, targets = item.prime.sentences, item.target.sentences
            if request.text in primes + targets and request.context in ("", *primes):
                return f"{item.origin or f'Item {number}'}: "
    return ""
