"""From units to their scores: what the store has, and then what is left."""

import logging
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ife.backends.model import ModelSource
from ife.modes.unprimed import Unprimed
from ife.pipeline.post import Post, current_post
from ife.pipeline.scores import Scores
from ife.pipeline.share import Loaded, Scored, Share, Stage, divide
from ife.pipeline.team import lead
from ife.records import Unit
from ife.store.shelf import ScoreCache
from ife.store.store import Store

log = logging.getLogger(__name__)

OnProgress: TypeAlias = Callable[[int, int], None]
"""Gets the number of distinct trials done, and their total."""


@dataclass
class Effort:
    """What the scoring took."""

    processes: int = 0
    reused_trials: int = 0
    scored_trials: int = 0
    scored_unprimed: int = 0
    load_seconds: float = 0


def score_stages(
    stages: Sequence[Stage],
    model: ModelSource,
    store: Store,
    on_progress: OnProgress = lambda done, total: None,
    not_trials: Collection[str] = (),
) -> tuple[list[Scores], Effort]:
    """The model loads at most once in each process. Targets in `not_trials` are not counted."""
    need = max(stage.measurement.need for stage in stages)
    model.check(need)
    store.prepare()
    model, identity, _ = model.pin(need, store)
    shelves = [store.shelf(model.name, identity, each.identity()) for each, _ in stages]
    tables = [[_stored(shelf, stage.units)] for shelf, stage in zip(shelves, stages, strict=True)]
    stored = list(map(Scores, tables))
    left = [
        Stage(each, found.left_of(units))
        for (each, units), found in zip(stages, stored, strict=True)
    ]

    def count_trials(targets: Iterable[str]) -> int:
        return sum(target not in not_trials for target in targets if target)

    total, to_do = (
        sum(count_trials(unit.targets) for stage in some for unit in stage.units if unit.prime)
        for some in (stages, left)
    )
    post = current_post() if model.copies_share_work else Post()
    effort = Effort(post.size, total - to_do)
    if effort.reused_trials:
        log.info("The store has %s of the %s trials.", f"{effort.reused_trials:,}", f"{total:,}")
    if not any(stage.units for stage in left):
        on_progress(total, total)
        return stored, effort

    def on_news(news: Loaded | Scored | None) -> None:
        if isinstance(news, Loaded):
            effort.load_seconds = max(effort.load_seconds, news.seconds)
        elif news:
            tables[news.stage].append(news.rows)
            shelves[news.stage].add(news.rows)
            if news.rows["prime"][0].as_py():
                effort.scored_trials += count_trials(news.rows["target"].to_pylist())
            elif isinstance(stages[news.stage].measurement, Unprimed):
                effort.scored_unprimed += len(news.rows)
        if news:
            on_progress(effort.reused_trials + effort.scored_trials, total)
        for shelf in shelves:
            shelf.save_if_due()

    if post.size > 1:
        log.info("Scoring in %d processes.", post.size)
    parts = [
        [Stage(each, part) for part in divide(units, each.cost, post.size)] for each, units in left
    ]
    try:
        lead(post, [Share(model, need, share) for share in zip(*parts, strict=True)], on_news)
    finally:
        for shelf in shelves:
            shelf.save()
    return list(map(Scores, tables)), effort


def _stored(shelf: ScoreCache, units: Sequence[Unit]) -> Any:
    if units and units[0].prime:
        return shelf.read("prime", [unit.prime for unit in units])
    return shelf.read("target", [target for unit in units for target in unit.targets])
