"""Assembles one job and runs it, for the command and for Python alike."""

import hashlib
import json
import logging
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omegaconf import DictConfig, OmegaConf

from ife.backends.model import ModelSource
from ife.records import Corpus
from ife.run.config import build, resolved
from ife.runs.folder import RunFolder, recording
from ife.runs.labels import settings_of, title_of

if TYPE_CHECKING:
    from ife.studies.analysis import Result

log = logging.getLogger(__name__)


def starting_run(config: DictConfig, folder: Path) -> AbstractContextManager[RunFolder]:
    """Any of a job's settings may name a file that it reads."""
    given: Any = OmegaConf.to_container(config)
    groups = [group for group in given.values() if isinstance(group, dict)]
    texts = [value for group in groups for value in group.values() if isinstance(value, str)]
    return recording(folder, given, map(Path, texts))


def run_job(
    config: DictConfig, run: RunFolder, model: ModelSource | None = None, frame: Any = None
) -> "Result":
    """`model` is one that is loaded already, and a `frame` takes the place of the corpus's file."""
    run.save(config=resolved(config))
    title = title_of(run.record)
    log.info("%s", title)
    # What needs no torch comes first, so that its mistakes are named at once.
    with run.timing("corpus"):
        source = build(config, "corpus")
        corpus = source.build() if frame is None else source.build(frame)
    tracking, store = build(config, "wandb"), build(config, "store")
    if "optimizer" in config.mode:
        build(config, "optimizer")  # so that a mistake is named by its own key
    elif config.optimizer.get("lr") is not None:
        log.warning("optimizer.lr has no effect here. Did you mean mode=finetune?")
    mode, study = build(config, "mode"), build(config, "study")
    model = model or build(config, "model")
    model.check(mode.need)
    run.save(corpus=describe_corpus(corpus), mode=mode.key(corpus))

    from ife.report.progress import showing_progress
    from ife.studies.analysis import analyse_run
    from ife.studies.job import Job

    with tracking.start(title, "job", settings_of(run.record), run.path) as tracker:
        with showing_progress(tracker) as on_progress:
            study.measure(Job(corpus, model, mode, store, run, config.seed, on_progress))
        del corpus
        result = analyse_run(run)
        tracker.findings(result.findings, run)
    return result


def describe_corpus(corpus: Corpus) -> dict[str, Any]:
    content = [(t.group, *t.sentences) for item in corpus.items for t in (item.prime, item.target)]
    content += [item.sequences for item in corpus.items if item.sequences]
    return {
        "hash": hashlib.sha256(json.dumps([corpus.structures, content]).encode()).hexdigest(),
        "structures": list(corpus.structures),
        "trials": len(corpus.structures) * sum(len(item.exposures) for item in corpus.items),
        "primes": len(corpus.exposures),
        "is_built_in": corpus.is_built_in,
        "is_order_guessed": corpus.is_order_guessed,
    }
