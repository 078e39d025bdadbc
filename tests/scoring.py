"""Scores a corpus as a job does, with nothing written but the store."""

import pandas as pd

from ife.pipeline.scores import Scores
from ife.pipeline.scoring import score_stages
from ife.pipeline.stages import naming_rows, trial_stages
from ife.pipeline.trials import trial_table
from ife.records import Corpus
from ife.store.store import Store
from tests.settings import concat_mode, generated_corpus, local_model

ITEMS = generated_corpus(targets_per_verb=1, primes_per_verb=2).build().items


def score_corpus(corpus, model, mode, store):
    with naming_rows(corpus):
        found, effort = score_stages(trial_stages(corpus, mode), model, store)
    return Scores([each.rows for each in found]), effort


def score(model, folder, items=ITEMS[:40], mode=None):
    corpus = Corpus(("PD", "DO"), tuple(items))
    settings = local_model(name=model) if isinstance(model, str) else model
    scores, effort = score_corpus(corpus, settings, mode or concat_mode(), Store(dir=folder))
    return trial_table(corpus, scores), effort


def assert_same(one, other):
    pd.testing.assert_frame_equal(one, other, atol=1e-3, rtol=0)
