"""One job, from its settings to its folder of results."""

import hashlib
import json
import logging
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Protocol

from ife.analysis.results import Results, analyse, prime_loss
from ife.backends.memory import release_freed_memory
from ife.backends.model import ModelSource
from ife.backends.seat import claiming_seat
from ife.modes.mode import Mode
from ife.pipeline.drift import drift_units, measure_drift
from ife.pipeline.progress import showing_progress
from ife.pipeline.run_record import RunRecord
from ife.pipeline.scores import Scores
from ife.pipeline.scoring import score_corpus
from ife.pipeline.trials import trial_table
from ife.records import TRIALS_PER_ITEM, Corpus
from ife.report.figures import save_figures
from ife.report.page import render_page
from ife.report.tables import write_csv
from ife.report.tracking import Tracker, Tracking
from ife.store.store import Store, bytes_in

log = logging.getLogger(__name__)


class CorpusSource(Protocol):
    def build(self) -> Corpus: ...


@dataclass(frozen=True)
class Job:
    title: str
    corpus: CorpusSource
    model: ModelSource
    mode: Mode
    store: Store
    tracking: Tracking
    seed: int
    jobs_at_once: int = 1
    """On this machine, each in a folder beside this job's."""

    def run(self, folder: Path, record: RunRecord) -> Results:
        self.model.check(self.mode.need)
        with record.timing("corpus"):
            corpus = self.corpus.build()
        record.save(corpus=_describe(corpus), mode=self.mode.describe())

        with self.tracking.start(self.title, record.content, folder) as tracker:
            is_alone = self.jobs_at_once == 1
            with nullcontext() if is_alone else claiming_seat(folder.parent, self.jobs_at_once):
                scores = self._score(corpus, record, tracker)
            release_freed_memory()
            with record.timing("tables"):
                trials = trial_table(corpus, scores)
                trials.to_parquet(folder / "trials.parquet", index=False)
                write_csv(trials, folder / "trials.csv")
            with record.timing("analysis"):
                results = analyse(trials, corpus.structures, self.seed)
                write_csv(results.groups, folder / "groups.csv")
                write_csv(results.fits, folder / "fits.csv")
                write_csv(results.regression, folder / "regression.csv")
            if loss := prime_loss(trials):
                record.save(prime_loss=loss)
            record.save(priming_effect=asdict(results.priming), verdict=asdict(results.verdict))
            with record.timing("report"):
                figures = save_figures(results, self.title, folder / "figures")
                page = render_page(results, self.title, figures, record.content)
                (folder / "report.html").write_text(page, encoding="utf-8")
            record.save(status="finished")  # whatever becomes of the upload
            tracker.results(results, figures, record.content, folder)
        return results

    def _score(self, corpus: Corpus, record: RunRecord, tracker: Tracker) -> Scores:
        extras = drift_units(corpus) if self.mode.changes_weights else []
        with record.timing("scoring"), showing_progress(tracker) as on_progress:
            scores, effort = score_corpus(
                corpus, self.model, self.mode, self.store, on_progress, extras
            )
        if extras:
            record.save(drift=asdict(measure_drift(extras, scores)))
        work = asdict(effort)
        record.split_timing("scoring", "load", work.pop("load_seconds"))
        record.save(**scores.describe(), work=work)
        if self.store.root:
            log.info("Store: %s, %.1f MB", self.store.dir, bytes_in(self.store.root) / 1e6)
        return scores


def _describe(corpus: Corpus) -> dict[str, Any]:
    content = [(t.group, *t.sentences) for item in corpus.items for t in (item.prime, item.target)]
    return {
        "hash": hashlib.sha256(json.dumps([corpus.structures, content]).encode()).hexdigest(),
        "structures": list(corpus.structures),
        "trials": TRIALS_PER_ITEM * len(corpus.items),
        "primes": len({prime for item in corpus.items for prime in item.prime.sentences}),
    }
