"""One job, from its settings to its folder of results."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Protocol

from ife.analysis.results import Results, analyse
from ife.backends.hardware import is_out_of_memory, release_freed_memory
from ife.backends.loading import LocalModel
from ife.modes.mode import Mode
from ife.pipeline.progress import showing_progress
from ife.pipeline.run_record import RunRecord
from ife.pipeline.scoring import Scores, score_corpus
from ife.pipeline.tables import write_csv
from ife.pipeline.trials import trial_table
from ife.records import TRIALS_PER_ITEM, Corpus, UserError
from ife.report.figures import save_figures
from ife.report.page import render_page
from ife.report.tracking import Tracker, Tracking


class CorpusSource(Protocol):
    def build(self) -> Corpus: ...


@dataclass(frozen=True)
class Job:
    title: str
    corpus: CorpusSource
    model: LocalModel
    mode: Mode
    tracking: Tracking

    def run(self, folder: Path, record: RunRecord) -> Results:
        if self.mode.needs_float32 and self.model.dtype not in ("auto", "float32"):
            raise UserError(
                f"Full updates are lost to rounding in {self.model.dtype}. "
                "Use model.dtype=float32, or mode.update=lora."
            )
        with record.timing("corpus"):
            corpus = self.corpus.build()
        record.save(corpus=_describe(corpus), mode=self.mode.describe())

        with self.tracking.start(self.title, record.content["config"], folder) as tracker:
            scores = self._score(corpus, record, tracker)
            release_freed_memory()
            with record.timing("tables"):
                trials = trial_table(corpus, scores)
                trials.to_parquet(folder / "trials.parquet", index=False)
                write_csv(trials, folder / "trials.csv")
            with record.timing("analysis"):
                results = analyse(trials, corpus.structures)
                write_csv(results.groups, folder / "groups.csv")
                write_csv(results.fits, folder / "fits.csv")
            record.save(priming_effect=asdict(results.priming), verdict=asdict(results.verdict))
            with record.timing("report"):
                figures = save_figures(results, self.title, folder / "figures")
                page = render_page(results, self.title, figures, record.content)
                (folder / "report.html").write_text(page, encoding="utf-8")
            tracker.results(results, figures)
        return results

    def _score(self, corpus: Corpus, record: RunRecord, tracker: Tracker) -> Scores:
        try:
            with record.timing("load"):
                model = self.model.load(self.mode.needs_float32)
            with record.timing("scoring"), showing_progress(tracker) as on_progress:
                scores = score_corpus(corpus, model, self.mode, on_progress)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise UserError(
                f"{self.model.name} ran out of GPU memory. Use a larger card, or set a small "
                "model.batch_nodes; in fine-tuning, mode.update=lora mode.primes_per_pass=1."
            ) from error
        record.save(**model.describe())
        return scores


def _describe(corpus: Corpus) -> dict[str, Any]:
    content = [(t.group, *t.sentences) for item in corpus.items for t in (item.prime, item.target)]
    return {
        "hash": hashlib.sha256(json.dumps([corpus.structures, content]).encode()).hexdigest(),
        "structures": list(corpus.structures),
        "trials": TRIALS_PER_ITEM * len(corpus.items),
        "primes": len({prime for item in corpus.items for prime in item.prime.sentences}),
    }
