"""From units to their scores: what the store has, and then what is left."""

import gc
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ife.backends.memory import is_out_of_memory, release_freed_memory
from ife.backends.model import Model, Pinned
from ife.modes.concat import UNPRIMED, in_context
from ife.modes.mode import Mode
from ife.records import Corpus, Diverged, Item, Need, Request, Unit, UserError, as_one_text
from ife.scoring.collector import looking_only_at_new_objects
from ife.scoring.distributed import Batches, spread
from ife.scoring.scores import Scores
from ife.store.cache import ScoreCache
from ife.store.rows import sentence_logps, to_rows
from ife.store.store import Store

log = logging.getLogger(__name__)

_PASSES_IN_TRAINING = 20  # over a prime, for each over a target; only a guide to even shards

_kept: dict[str, Model] = {}


class Stage(NamedTuple):
    mode: Mode
    units: Sequence[Unit]


def primed(mode: Mode, items: Iterable[Item], extras: Sequence[Unit] = ()) -> Stage:
    """`extras` are further texts to score after some of the primes."""
    targets: dict[str, dict[str, None]] = defaultdict(dict)  # an ordered set for each exposure
    for item in items:
        for exposure in item.exposures:
            targets[exposure].update(dict.fromkeys(item.target.sentences))
    for extra in extras:
        targets[extra.prime].update(dict.fromkeys(extra.targets))
    return Stage(mode, [Unit(exposure, tuple(met)) for exposure, met in targets.items()])


def unprimed(sentences: Iterable[str], mode: Mode = UNPRIMED) -> Stage:
    return Stage(mode, [Unit("", (sentence,)) for sentence in sorted(set(sentences))])


@dataclass
class Work:
    """What the scoring took."""

    processes: int = 1
    reused_trials: int = 0
    scored_trials: int = 0
    scored_unprimed: int = 0


@dataclass
class Scorer:
    """Loads its model when a score is first missing, and keeps it."""

    pinned: Pinned
    need: Need
    store: Store
    corpus: Corpus
    processes: int = 1
    on_progress: Callable[[int, int], None] = lambda done, total: None
    """Gets the number of distinct trials done, and their total."""
    work: Work = field(default_factory=Work)
    load_seconds: float = 0
    found: list[Scores] = field(default_factory=list)
    keeps_model: bool = False
    """For the next job of a sweep, which may well name the same one."""

    @cached_property
    def model(self) -> Model:
        start = time.perf_counter()
        key = repr((self.pinned.source, self.pinned.identity, self.need))
        if _kept and key not in _kept:
            forget_model()
        model = _kept.pop(key, None) or self.pinned.source.load(self.need)
        if self.keeps_model:
            _kept[key] = model
        self.load_seconds = time.perf_counter() - start
        return model

    def look_up(
        self, stages: Sequence[Stage]
    ) -> tuple[list[ScoreCache], list[Scores], list[Stage]]:
        """For each stage its place in the store, what that has, and what is left."""
        name, identity = self.pinned.source.name, self.pinned.identity
        caches = [self.store.cache(name, identity, m.key(self.corpus), u) for m, u in stages]
        stored = [Scores([cache.rows]) for cache in caches]
        if any(len(cache.rows) for cache in caches):
            self.pinned.require_spelling(unit for stage in stages for unit in stage.units)
        left = [Stage(m, has.left_of(u)) for (m, u), has in zip(stages, stored, strict=True)]
        return caches, stored, left

    def score(self, stages: Sequence[Stage], not_trials: Collection[str] = ()) -> list[Scores]:
        """Targets in `not_trials` are scored but not counted."""
        work = self.work
        caches, stored, left = self.look_up(stages)
        wanted, to_do = count_trials(stages, not_trials), count_trials(left, not_trials)
        if wanted > to_do:
            log.info("The store has %s of the %s trials.", f"{wanted - to_do:,}", f"{wanted:,}")
        work.reused_trials += wanted - to_do
        total = work.reused_trials + work.scored_trials + to_do
        if any(units for _, units in left):
            try:
                with closing(self.in_processes(_score_shard, left)) as batches:
                    for stage, rows in batches:
                        caches[stage].add(rows)
                        if rows["prime"][0].as_py():
                            work.scored_trials += _count(rows["target"].to_pylist(), not_trials)
                        elif stages[stage].mode == UNPRIMED:
                            work.scored_unprimed += len(rows)
                        self.on_progress(work.reused_trials + work.scored_trials, total)
                        for cache in caches:
                            cache.save_if_due()
            finally:
                for cache in caches:
                    cache.save()
            stored = [Scores([cache.rows]) for cache in caches]
        self.on_progress(total, total)
        self.found += stored
        return stored

    def in_processes(self, work: Callable[..., Batches], stages: Sequence[Stage]) -> Batches:
        """All that `work` yields, given a way to load the model, a shard and the corpus."""
        if self.processes == 1:
            return work(lambda: self.model, stages, self.corpus)
        log.info("Scoring in %d processes.", self.processes)
        own, *others = zip(*(divide(stage, self.processes) for stage in stages), strict=True)
        load = partial(self.pinned.source.load, self.need)
        return spread(
            work(lambda: self.model, own, self.corpus),
            [partial(work, load, shard, self.corpus) for shard in others],
        )


def forget_model() -> None:
    _kept.clear()
    gc.unfreeze()  # it is older than this job
    release_freed_memory()


def count_trials(stages: Sequence[Stage], not_trials: Collection[str]) -> int:
    return sum(_count(u.targets, not_trials) for _, units in stages for u in units if u.prime)


def _count(targets: Iterable[str], not_trials: Collection[str]) -> int:
    return sum(target not in not_trials for target in targets if target)


def in_order(units: Sequence[Unit]) -> list[Unit]:
    """Alphabetical neighbours share prefixes."""
    return sorted(units, key=lambda unit: (unit.prime, unit.targets[:1]))


def costs_of(stage: Stage) -> NDArray[np.float64]:
    passes = _PASSES_IN_TRAINING if stage.mode.need.changes_weights else 1
    return np.array([passes * len(u.prime) + sum(map(len, u.targets)) for u in stage.units], float)


def divide(stage: Stage, parts: int) -> list[Stage]:
    """Runs of neighbours, of equal cost within one unit."""
    units = in_order(stage.units)
    costs = costs_of(Stage(stage.mode, units))
    middles = costs.cumsum() - costs / 2
    cuts = np.searchsorted(middles, np.linspace(0, costs.sum(), parts + 1)[1:-1], side="right")
    return [Stage(stage.mode, units[a:b]) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]


def _score_shard(
    load: Callable[[], Model], stages: Sequence[Stage], corpus: Corpus
) -> Generator[tuple[int, pa.Table]]:
    """Yields batches of rows, each with its stage's number. With no work, no model loads."""
    if not any(units for _, units in stages):
        return
    with admitted(load, stages) as model:
        for number, stage in enumerate(stages):
            if stage.units:
                with closing(batches_of(model, stage, corpus)) as batches:
                    yield from ((number, rows) for rows in batches)


@contextmanager
def admitted(load: Callable[[], Model], stages: Sequence[Stage]) -> Iterator[Model]:
    """The model, ready for these stages."""
    try:
        with looking_only_at_new_objects():
            model = load()
            # Faster kernels are then prepared once, and not for each stage.
            is_fixed = all(mode.need <= Need.ADAPTER for mode, _ in stages)
            with model.fixed_weights() if is_fixed else nullcontext():
                model.admit(r for m, units in stages for unit in units for r in _read_in(m, unit))
                yield model
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise UserError(
            "The model ran out of memory with the smallest batch. Use model.device_map=auto with "
            "a lower model.max_memory, model.quantization=4bit, or a larger GPU."
        ) from error


def batches_of(model: Model, stage: Stage, corpus: Corpus) -> Generator[pa.Table]:
    with closing(stage.mode.score(model, stage.units, corpus)) as batches:
        for batch in batches:
            model.require_unchanged()
            yield _finite(to_rows(batch, model.describe()), stage.mode)


def _read_in(mode: Mode, unit: Unit) -> list[Request]:
    """A mode that needs only scores has nowhere to put the prime but the context."""
    if mode.need is Need.SCORES:
        return in_context(unit)
    primes = unit.prime.split("\n") if mode.need.changes_weights else [as_one_text(unit.prime)]
    return list(map(Request, [*primes, *unit.targets]))


def _finite(rows: pa.Table, mode: Mode) -> pa.Table:
    if not (is_finite := np.isfinite(sentence_logps(rows))).all():
        prime = rows["prime"][is_finite.argmin()].as_py()
        when = f"after {prime!r}" if prime else "with no prime"
        raise (Diverged if mode.need.changes_weights else UserError)(
            f"The model gave a log-prob that is not finite {when}. Try model.dtype=float32 or, in "
            "fine-tuning, a lower optimizer.lr."
        )
    return rows
