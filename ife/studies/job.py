"""What a study measures with."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any, Protocol

from ife.backends.memory import release_freed_memory
from ife.backends.model import ModelSource
from ife.modes.mode import Mode
from ife.records import Corpus, Need, RefusedText, UserError, as_one_text
from ife.runs.folder import RunFolder
from ife.scoring.check import Check
from ife.scoring.distributed import launched_processes
from ife.scoring.scorer import Scorer, Work
from ife.scoring.scores import describe_makers
from ife.store.store import Store, bytes_in

log = logging.getLogger(__name__)


class Study(Protocol):
    def measure(self, job: Job) -> None:
        """Writes all that the analysis needs into the job's run folder."""
        ...


@dataclass(frozen=True)
class Job:
    corpus: Corpus
    model: ModelSource
    mode: Mode
    store: Store
    run: RunFolder
    seed: int
    on_progress: Callable[[int, int], None]
    keeps_model: bool = False
    checking_since: float | None = None
    """With `check=true`, when the job began by `time.perf_counter`."""

    @contextmanager
    def scoring(
        self, need: Need, seconds_afterwards: Callable[[Any], float] | None = None
    ) -> Iterator[Scorer]:
        """Afterwards the model is freed, and run.json says how the scores were made.

        A study that has more to do with the model tells `check=true` how long that takes.
        """
        self.model.check(need)
        self.store.prepare()
        processes = launched_processes() if self.model.copies_share_work else 1
        with self.run.timing("scoring"):
            pinned = self.model.pin(need, self.store)
            scorer = Scorer(
                pinned, need, self.store, self.corpus, processes, self.on_progress, Work(processes)
            )
            if self.checking_since is not None:
                scorer = Check(
                    **vars(scorer), started=self.checking_since, afterwards=seconds_afterwards
                )
            else:  # such a study needs the model's memory later
                scorer.keeps_model = self.keeps_model and not seconds_afterwards
            try:
                yield scorer
            except RefusedText as error:
                raise UserError(f"{self._place_of(error)}{error}") from error
        timings = self.run.record["timings"]
        timings["load"] = round(scorer.load_seconds, 3)
        timings["scoring"] = round(timings["scoring"] - timings["load"], 3)
        made_by = describe_makers(scorer.found)
        # Stored scores may have been made from a copy of these weights, under another name.
        made_by["model"] |= {"name": self.model.name, "weights": pinned.identity.get("weights")}
        if depth := self.run.record["mode"].get("depth"):  # a layer, given as a share of them all
            self.run.record["mode"]["layer"] = round(depth * (pinned.layers or 0))
        self.run.save(**made_by, work=asdict(scorer.work))
        if self.store.root:
            log.info("Store: %s, %.2f MB", self.store.dir, bytes_in(self.store.root) / 1e6)
        vars(scorer).clear()
        release_freed_memory()

    def _place_of(self, error: RefusedText) -> str:
        if request := error.request:
            for number, item in enumerate(self.corpus.items, 1):
                contexts = list(map(as_one_text, item.exposures))
                texts = (*contexts, *item.prime.sentences, *item.target.sentences)
                if request.text in texts and request.context in ("", *contexts):
                    return f"{item.origin or f'Item {number}'}: "
        return ""
