"""Scores a corpus's trials, and writes them with their parts and their primes' error signals."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from ife.backends.model import Model
from ife.modes.concat import Concat
from ife.modes.mode import Batches, Mode, by_unit, in_batches
from ife.records import Corpus, RefusedText, Request, Unit, as_one_text
from ife.scoring.scorer import Stage, primed, unprimed
from ife.scoring.scores import Scores
from ife.studies.job import Job
from ife.studies.priming.analyse import Questions
from ife.studies.priming.breakdown import write_breakdown
from ife.studies.priming.drift import NEUTRAL_TEXT, drift_units, measure_drift
from ife.studies.priming.trials import answers_only, design_table, signal_table, trial_table
lazy from ife.studies.priming.gradient_norms import GradientNorms  # a served model needs no torch

log = logging.getLogger(__name__)


class Priming(Questions, frozen=True):
    gradient_norms: bool

    def measure(self, job: Job) -> None:
        corpus, mode, run = job.corpus, job.mode, job.run
        design = design_table(corpus)
        self.prepare(run, design)

        drift = drift_units(corpus) if mode.need.changes_weights else []
        stages = self._stages(corpus, mode, drift)
        with job.scoring(max(stage.mode.need for stage in stages.values())) as scorer:
            try:
                found = scorer.score(list(stages.values()), NEUTRAL_TEXT if drift else ())
            except RefusedText as error:
                if not (drift and error.request and error.request.text in NEUTRAL_TEXT):
                    raise
                log.info("This model cannot read English, so its drift is not measured.")
                drift, stages = [], self._stages(corpus, mode, [])
                found = scorer.score(list(stages.values()))
            by_stage = dict(zip(stages, found, strict=True))
            scores = Scores([by_stage["unprimed"].rows, by_stage["primed"].rows])
            # Most modes come by their primes' own scores on the way.
            if lacking := scores.without_own_scores(list(corpus.prime_regions)):
                scores = Scores([scores.rows, scorer.score([unprimed(lacking)])[0].rows])

        with run.timing("tables"):
            gradients = by_stage.get("gradients")
            trials = trial_table(corpus, design, scores, gradients)
            if corpus.is_task:
                margins = Scores(
                    [each.rows for name, each in by_stage.items() if "margins" in name]
                )
                trials = answers_only(trials, corpus, scores, margins)
            run.write("trials.parquet", trials)
            run.write("signals.parquet", signal_table(corpus, scores, gradients))
            write_breakdown(corpus, trials, scores, run)
        if drift:
            run.save(drift=measure_drift(drift, scores))

    def _stages(self, corpus: Corpus, mode: Mode, drift: list[Unit]) -> dict[str, Stage]:
        trial_stage = primed(mode, corpus.items, drift)
        alone = corpus.prime_regions.keys() - corpus.exposures
        stages = {
            "unprimed": unprimed(alone.union(*(unit.targets for unit in trial_stage.units))),
            "primed": trial_stage,
        }
        if corpus.is_task:
            problems = [*corpus.prime_regions, *corpus.target_regions]
            stages["margins"] = unprimed(problems, _MARGINS)
            if type(mode) is Concat:  # the other modes would have to do all their work again
                true = (replace(item, sequences=item.exposures[:1]) for item in corpus.items)
                stages["primed margins"] = primed(_MARGINS, true)
        if self.gradient_norms:
            units = [Unit(prime, ()) for prime in corpus.prime_regions]
            stages["gradients"] = Stage(GradientNorms(name="gradient norms"), units)
        return stages


class _Margins(Concat, frozen=True):
    """In place of a token's log-prob, how far that lies below the likeliest token's."""

    def score(self, model: Model, units: Sequence[Unit], corpus: Corpus) -> Batches:
        with model.fixed_weights():
            for batch in in_batches(units, model.characters_per_batch):
                requests = [Request(t, as_one_text(u.prime)) for u in batch for t in u.targets]
                yield by_unit(batch, model.margins(requests), with_primes=False)


_MARGINS = _Margins(name="margins")
