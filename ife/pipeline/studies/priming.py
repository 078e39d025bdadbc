"""The main study: priming and its inverse frequency effect."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, Field

from ife.analysis.fitting import MIN_POINTS
from ife.analysis.priming import analyse
from ife.analysis.results import prime_loss
from ife.corpus.files.norms import read_norms
from ife.modes.mode import Mode
from ife.modes.unprimed import Margins
from ife.pipeline.breakdown import write_breakdown
from ife.pipeline.drift import NEUTRAL_TEXT, drift_units, measure_drift
from ife.pipeline.job import Bench
from ife.pipeline.scores import Scores
from ife.pipeline.share import Stage
from ife.pipeline.stages import on_their_own, trial_stages
from ife.pipeline.trials import answers_only, prime_table, trial_table
from ife.records import Corpus, Need, Unit, UserError
from ife.report.findings import Findings
from ife.report.priming import priming_findings
from ife.report.tables import write_csv


class Priming(BaseModel, extra="forbid", frozen=True):
    norms: Path | None
    controls: list[str] | None
    bound: float = Field(gt=0, allow_inf_nan=False)
    gradient_norms: bool

    def need(self, mode: Mode) -> Need:
        return max(mode.need, Need.GRADIENTS if self.gradient_norms else Need.SCORES)

    def run(self, bench: Bench) -> Findings:
        corpus, mode, record = bench.corpus, bench.job.mode, bench.record
        norms = self._read_norms(corpus)
        extras = drift_units(corpus) if mode.changes_weights else []
        further = self._further_stages(corpus)
        stages = [*trial_stages(corpus, mode, extras), *further.values()]
        unprimed, primed, *others = bench.score(stages, NEUTRAL_TEXT if extras else ())
        scores, found = (
            Scores([unprimed.rows, primed.rows]),
            dict(zip(further, others, strict=True)),
        )

        with record.timing("tables"):
            trials = trial_table(corpus, scores)
            if corpus.is_task:
                trials = answers_only(trials, corpus, scores, found["margins"])
            if gradients := found.get("gradients"):
                trials["prime_gradient_norm"] = gradients.covariates(trials["prime"])[
                    "gradient_norm"
                ]
            trials.to_parquet(bench.folder / "trials.parquet", index=False)
            write_csv(trials, bench.folder / "trials.csv")
            regions = write_breakdown(corpus, trials, scores, bench.folder)
        with record.timing("analysis"):
            results = analyse(
                trials,
                corpus.structures,
                norms=norms,
                controls=self.controls,
                bound=self.bound,
                seed=bench.job.seed,
            )
            primes = prime_table(corpus, results.pairs, scores, gradients)
        training: dict[str, Any] = {}
        if extras:
            training = {
                "prime_loss": prime_loss(trials),
                "drift": asdict(measure_drift(extras, scores)),
            }
        return priming_findings(results, regions, primes, training)

    def _further_stages(self, corpus: Corpus) -> dict[str, Stage]:
        stages = {}
        if corpus.is_task:
            problems = [*corpus.distinct_primes(), *corpus.target_regions()]
            stages["margins"] = on_their_own(Margins(), problems)
        if self.gradient_norms:
            from ife.modes.gradient_norms import GradientNorms  # a served model needs no torch

            units = [Unit(prime, ()) for prime in corpus.distinct_primes()]
            stages["gradients"] = Stage(GradientNorms(), units)
        return stages

    def _read_norms(self, corpus: Corpus) -> pd.DataFrame | None:
        if not self.norms:
            return None
        if corpus.is_task:
            raise UserError("A task has no verbs for study.norms to rate. Unset it.")
        if corpus.is_order_guessed:
            raise UserError(
                f"Do the norms lean towards {' or '.join(corpus.structures)}? Name that one first "
                "in corpus.structures."
            )
        norms = read_norms(self.norms, corpus.structures[0])
        verbs = {item.prime.group for item in corpus.items}
        if (known := len(verbs.intersection(norms.index))) < MIN_POINTS:
            raise UserError(
                f"{self.norms} has {known} of the prime verbs, and a fit needs {MIN_POINTS}. "
                f"Spell them as the corpus does, as in '{min(verbs)}'."
            )
        return norms
