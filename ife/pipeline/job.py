"""One job, from its settings to its folder of results."""

import hashlib
import json
import logging
from collections.abc import Collection, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Protocol

from ife.backends.memory import numbering_worker, release_freed_memory
from ife.backends.model import ModelSource
from ife.modes.mode import Mode
from ife.pipeline.progress import showing_progress
from ife.pipeline.run_record import RunRecord
from ife.pipeline.scores import Scores, describe_makers
from ife.pipeline.scoring import score_stages
from ife.pipeline.share import Stage
from ife.pipeline.stages import naming_rows
from ife.records import Corpus, Need
from ife.report.findings import Findings
from ife.report.tracking import Tracker, Tracking
from ife.store.store import Store, bytes_in

log = logging.getLogger(__name__)


class CorpusSource(Protocol):
    def build(self) -> Corpus: ...


class Study(Protocol):
    """What a job asks of its model and corpus."""

    def need(self, mode: Mode) -> Need: ...

    def run(self, bench: "Bench") -> Findings:
        """Also writes its tables, but not those of the findings, in the bench's folder."""
        ...


@dataclass(frozen=True)
class Job:
    title: str
    study: Study
    corpus: CorpusSource
    model: ModelSource
    mode: Mode
    store: Store
    tracking: Tracking
    seed: int
    jobs_at_once: int = 1
    """On this machine, each in a folder beside this job's."""

    def run(self, folder: Path, record: RunRecord) -> Findings:
        self.model.check(self.study.need(self.mode))
        with record.timing("corpus"):
            corpus = self.corpus.build()
        record.save(corpus=_describe(corpus), mode=self.mode.describe())

        with self.tracking.start(self.title, record.content, folder) as tracker:
            worker = numbering_worker(folder.parent, self.jobs_at_once)
            with worker if self.jobs_at_once > 1 else nullcontext(), naming_rows(corpus):
                findings = self.study.run(Bench(self, corpus, folder, record, tracker))
            record.save(**findings.sections)
            with record.timing("report"):
                figures = findings.write(self.title, record.content, folder)
            record.save(status="finished")  # whatever becomes of the upload
            tracker.findings(findings, figures, record.content, folder)
        return findings


@dataclass(frozen=True)
class Bench:
    """What a study works with."""

    job: Job
    corpus: Corpus
    folder: Path
    record: RunRecord
    tracker: Tracker

    def score(
        self,
        stages: Sequence[Stage],
        not_trials: Collection[str] = (),
        model: ModelSource | None = None,
    ) -> list[Scores]:
        store = self.job.store
        with self.record.timing("scoring"), showing_progress(self.tracker) as on_progress:
            scores, effort = score_stages(
                stages, model or self.job.model, store, on_progress, not_trials
            )
        work = asdict(effort)
        self.record.split_timing("scoring", "load", work.pop("load_seconds"))
        made_by = describe_makers(scores)
        mode = self.job.mode.describe(made_by["model"].get("layers"))
        self.record.save(**made_by, mode=mode, work=work)
        if store.root:
            log.info("Store: %s, %.1f MB", store.dir, bytes_in(store.root) / 1e6)
        release_freed_memory()
        return scores


def _describe(corpus: Corpus) -> dict[str, Any]:
    content = [(t.group, *t.sentences) for item in corpus.items for t in (item.prime, item.target)]
    content += [item.sequences for item in corpus.items if item.sequences]
    return {
        "hash": hashlib.sha256(json.dumps([corpus.structures, content]).encode()).hexdigest(),
        "structures": list(corpus.structures),
        "trials": len(corpus.structures) * sum(len(item.exposures) for item in corpus.items),
        "primes": len(corpus.distinct_exposures()),
    }
