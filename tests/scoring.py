"""Measures a corpus as a job does, with no analysis."""

from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pandas as pd

from ife.records import Corpus
from ife.runs.folder import recording
from ife.store.store import Store
from ife.studies.job import Job
from tests.settings import concat_mode, generated_corpus, local_model, priming_study

ITEMS = generated_corpus(targets_per_verb=1, primes_per_verb=2).build().items


def score_corpus(corpus, model, mode, store):
    """The trials, and the content of run.json."""
    with TemporaryDirectory() as folder, recording(Path(folder), {}, []) as run:
        run.save(mode=mode.key(corpus), corpus={"structures": list(corpus.structures)})
        priming_study().measure(Job(corpus, model, mode, store, run, 0, lambda *_: None))
        return run.read("trials.parquet"), run.record


def score(model, folder, items=ITEMS[:40], mode=None):
    corpus = Corpus(("PD", "DO"), tuple(items))
    settings = local_model(name=model) if isinstance(model, str) else model
    trials, record = score_corpus(corpus, settings, mode or concat_mode(), Store(dir=folder))
    return trials, SimpleNamespace(**record["work"])


def assert_same(one, other):
    pd.testing.assert_frame_equal(one, other, atol=1e-3, rtol=0)
