"""Makes a run folder of trials that are scored already, and analyses it as a job would."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from ife.corpus.files.layouts import is_known
from ife.corpus.files.scored import read_scored
from ife.records import UserError
from ife.run.config import compose_job, explain_invalid, resolved
from ife.runs.files import MEASUREMENTS, RECORD
from ife.runs.folder import RunFolder, find_run_folders, recording
from ife.runs.pooling import pooled_sections, pooled_table, require_poolable
from ife.studies.analysis import Result, analyse_run
from ife.studies.priming.analyse import Questions


def analyse_runs(paths: Sequence[Path], changes: Mapping[str, Any], out: Path) -> Result:
    """What the first run asked is asked again, but for the `changes`."""
    # A run that is named stands for itself, and not for the analyses that were put inside it.
    found = ([path] if (path / RECORD).exists() else find_run_folders([path]) for path in paths)
    runs = list(map(RunFolder.open, dict.fromkeys(f.resolve() for some in found for f in some)))
    for run in runs:
        if not any(name in run.record["files"] for name in MEASUREMENTS):
            raise UserError(f"{run.path} has no scores, since its job did not get that far.")
    config = dict(runs[0].record["config"])
    if len(runs) > 1:
        require_poolable(runs)
        config["seeds"] = [run.record["config"]["seed"] for run in runs]
    questions = None
    if config["study"]["name"] == "priming":
        config, questions = _asking(config, changes)
    elif changes:
        raise UserError(f"{min(changes)} is for a study of priming, which {runs[0].path} is not.")

    inputs = [run.path / RECORD for run in runs] + _files_in(changes)
    with recording(out, config, inputs) as new:
        new.save(**pooled_sections(runs))
        for name in MEASUREMENTS:
            if name == "norms.parquet" and "norms" in changes:
                continue
            if (
                len(runs) == 1
                and name in runs[0].record["files"]
                and (runs[0].path / name).exists()
            ):
                runs[0].require_whole([name])
                shutil.copyfile(runs[0].path / name, new.file(name))
            elif (table := pooled_table(runs, name)) is not None:
                new.write(name, table)
        if questions and "norms" in changes:
            questions.prepare(new, new.read("trials.parquet"))
        return analyse_run(new)


def analyse_table(
    source: Path | pd.DataFrame, reading: Mapping[str, Any], changes: Mapping[str, Any], out: Path
) -> Result:
    name = str(source) if isinstance(source, Path) else "DataFrame"
    config = {"mode": {"name": "scored elsewhere"}, "corpus": {"path": name}, "study": {}}
    config, questions = _asking(config, changes)
    unprimed = reading["unprimed"] and Path(reading["unprimed"]).expanduser()
    trials, structures = read_scored(source, **{**reading, "unprimed": unprimed})
    with recording(out, config, [Path(name), *_files_in({**changes, **reading})]) as run:
        run.save(
            corpus={
                "structures": list(structures),
                "trials": len(trials),
                "primes": trials["prime"].nunique(),
                "is_order_guessed": not (reading["structures"] or is_known(structures)),
            }
        )
        run.write("trials.parquet", trials)
        questions.prepare(run, trials)
        return analyse_run(run)


def _asking(
    config: Mapping[str, Any], changes: Mapping[str, Any]
) -> tuple[dict[str, Any], Questions]:
    """Defaults come from conf/, also for settings that an older run could not have."""
    earlier = {name: v for name, v in config["study"].items() if name in Questions.model_fields}
    settings = {f"study.{name}": value for name, value in (earlier | dict(changes)).items()}
    if (seed := settings.pop("study.seed", config.get("seed"))) is not None:
        settings["seed"] = seed
    values = resolved(compose_job({"study": "priming"}, settings))
    asked = {
        n: v
        for n, v in values["study"].items()
        if n in Questions.model_fields or f"study.{n}" in settings
    }
    try:
        questions = Questions(**asked)
    except ValidationError as error:
        raise UserError(explain_invalid("study", error)) from None
    return {**config, "seed": values["seed"], "study": config["study"] | asked}, questions


def _files_in(settings: Mapping[str, Any]) -> list[Path]:
    return [Path(settings[name]) for name in ("norms", "unprimed") if settings.get(name)]
