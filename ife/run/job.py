"""Assembles one job and runs it, for the command and for Python alike."""

import hashlib
import json
import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from omegaconf import DictConfig, OmegaConf

from ife.backends.model import ModelSource
from ife.records import Corpus, UserError
from ife.run.config import CONF, build, resolved
from ife.runs.folder import RunFolder, recording
from ife.runs.labels import IGNORED_BY_DESIGN, settings_of, title_of
from ife.scoring.collector import looking_only_at_new_objects, not_collecting
lazy from ife.studies.analysis import Result

log = logging.getLogger(__name__)


@contextmanager
def starting_run(config: DictConfig, folder: Path) -> Iterator[RunFolder]:
    """Any of a job's settings may name a file that it reads. A check leaves the folder alone."""
    given: Any = OmegaConf.to_container(config)
    groups = [group for group in given.values() if isinstance(group, dict)]
    texts = [value for group in groups for value in group.values() if isinstance(value, str)]
    with ExitStack() as stack:
        if given.get("check"):
            folder = Path(stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
        yield stack.enter_context(recording(folder, given, map(Path, texts)))


def run_job(
    config: DictConfig,
    run: RunFolder,
    model: ModelSource | None = None,
    frame: Any = None,
    keeps_model: bool = False,
) -> Result:
    """`model` is one that is loaded already, and a `frame` takes the place of the corpus's file.

    With `check=true` it raises `Checked`.
    """
    started = time.perf_counter()
    run.save(config=resolved(config))
    if not isinstance(is_check := config.get("check", False), bool):
        raise UserError(f"check={is_check}: it should be true or false.")
    title = title_of(run.record)
    log.info("%s", title_of(run.record, with_swept=True))
    with ExitStack() as stack:
        with not_collecting():
            # What needs no torch comes first, so that its mistakes are named at once.
            with run.timing("corpus"):
                source = build(config, "corpus")
                corpus = source.build() if frame is None else source.build(frame)
            _warn_of_idle_sizes(config)
            tracking, store = build(config, "wandb"), build(config, "store")
            study = build(config, "study")
            run.save(corpus=describe_corpus(corpus))
            if getattr(study, "norms", None):  # the other file that a user may get wrong
                from ife.studies.priming.trials import design_table

                study.prepare(run, design_table(corpus))
            if "optimizer" in config.mode:
                build(config, "optimizer")  # so that a mistake is named by its own key
            elif config.optimizer.get("lr") is not None:
                log.warning("optimizer.lr has no effect here. Did you mean mode=finetune?")
            mode = build(config, "mode")
            model = model or build(config, "model")
            model.check(mode.need)
            run.save(mode=mode.key(corpus))

            from ife.report.progress import showing_progress
            from ife.scoring.scorer import forget_model
            from ife.studies.analysis import analyse_run
            from ife.studies.job import Job

            stack.enter_context(looking_only_at_new_objects())

        if is_check:
            tracking = tracking.model_copy(update={"mode": "disabled"})
        tracker = stack.enter_context(
            tracking.start(title, "job", settings_of(run.record), run.path)
        )
        with showing_progress(tracker) as on_progress:
            job = Job(corpus, model, mode, store, run, config.seed, on_progress, keeps_model)
            try:
                study.measure(replace(job, checking_since=started) if is_check else job)
            except Exception:
                if keeps_model:  # a failure may have left its mark on it
                    forget_model()
                raise
        del corpus, job
        result = analyse_run(run)
        tracker.findings(result.findings, run)
    return result


def _warn_of_idle_sizes(config: DictConfig) -> None:
    """Each design has its own keys for its size."""
    if (design := config.corpus.get("design")) not in IGNORED_BY_DESIGN:
        return
    defaults = OmegaConf.load(CONF / "corpus" / "pronoun.yaml")
    for key in IGNORED_BY_DESIGN[design]:
        if OmegaConf.select(config, key) != OmegaConf.select(defaults, key.partition(".")[2]):
            log.warning("%s has no effect with corpus.design=%s.", key, design)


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
