"""From a run folder's trials to its fits and verdict."""

from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, Field, field_validator

from ife.analysis.breakdown import prime_effects, region_effects
from ife.analysis.controls import control_table
from ife.analysis.factors import factor_table
from ife.analysis.fitting import MIN_POINTS
from ife.analysis.priming import analyse
from ife.analysis.results import prime_loss
from ife.analysis.selection import SCORES, select
from ife.corpus.files.norms import read_norms
from ife.records import ANSWER, UserError
from ife.report.findings import Findings
from ife.report.priming import priming_findings
from ife.runs.folder import RunFolder


class Questions(BaseModel, extra="forbid", frozen=True):
    """What the analysis asks of the trials."""

    name: str
    where: str | None
    by: list[str] = Field(max_length=8)
    norms: Path | None
    controls: list[str] | None
    bound: float = Field(gt=0, allow_inf_nan=False)

    @field_validator("by", mode="before")
    @classmethod
    def _as_list(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else [] if names is None else names

    def prepare(self, run: RunFolder, trials: pd.DataFrame) -> None:
        """Names a mistake now, since scoring may take hours, and keeps the norms with the run."""
        kept = select(trials, self.where, is_scored="logp" in trials) if self.where else None
        corpus = run.record["corpus"]
        norms = _norms_for(self.norms, trials, corpus) if self.norms else None
        if norms is not None:
            run.write("norms.parquet", norms.rename_axis("verb").reset_index())
        if controls := [name for name in self.controls or () if not SCORES.fullmatch(name)]:
            control_table(trials, corpus["structures"], norms, controls)
        if factors := [name for name in self.by if not SCORES.fullmatch(name)]:
            factor_table(
                trials if kept is None else trials[kept], corpus["structures"], norms, factors
            )


def _norms_for(path: Path, trials: pd.DataFrame, corpus: dict[str, Any]) -> pd.DataFrame:
    if (structures := corpus["structures"]) == [ANSWER]:
        raise UserError("A task has no verbs for norms to rate. Unset study.norms.")
    if corpus.get("is_order_guessed"):
        raise UserError(
            f"Do the norms lean towards {' or '.join(structures)}? Name that one first in "
            "corpus.structures, or in --structures."
        )
    norms, verbs = read_norms(path, structures[0]), set(trials["prime_group"].unique())
    if (known := len(verbs.intersection(norms.index))) < MIN_POINTS:
        raise UserError(
            f"{path} has {known} of the prime verbs, and a fit needs {MIN_POINTS}. "
            f"Spell them as the corpus does, as in '{min(verbs)}'."
        )
    return norms


def analyse_priming(run: RunFolder) -> Findings:
    config = run.record["config"]
    asked = Questions(**{name: config["study"][name] for name in Questions.model_fields})
    trials, norms = run.read("trials.parquet"), run.read_if_any("norms.parquet")
    run.write("trials.csv", trials)
    kept = select(trials, asked.where) if asked.where else None
    results = analyse(
        trials,
        run.record["corpus"]["structures"],
        kept=kept,
        norms=None if norms is None else norms.set_index("verb"),
        controls=asked.controls,
        by=asked.by,
        bound=asked.bound,
        seed=config["seed"],
    )
    if kept is not None:
        run.save(kept={"trials": int(kept.sum()), "of": len(trials)})
        results.words.append(
            f"This rests on the {kept.sum():,} of {len(trials):,} trials where {asked.where}."
        )
        trials = trials[kept]
    regions, signals = run.read_if_any("regions.parquet"), run.read_if_any("signals.parquet")
    primes = prime_effects(results.pairs)
    training = {"drift": run.record["drift"]} if "drift" in run.record else {}
    return priming_findings(
        results,
        None if regions is None else region_effects(regions, trials),
        primes if signals is None else primes.merge(signals, "left", "prime"),
        training | ({"prime_loss": loss} if (loss := prime_loss(trials)) else {}),
    )
