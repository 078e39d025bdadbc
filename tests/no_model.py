"""A job that loads no model, and so no torch, for tests of how jobs are launched."""

import os
import signal
import time
from pathlib import Path
from types import SimpleNamespace

import pandas as pd

SCORED = Path(__file__).parent / "released" / "run-1-concat" / "trials.parquet"


def without_model(fates):
    """The overrides that choose it."""
    parts = "model._target_=tests.no_model.model", "study._target_=tests.no_model.Study"
    small = "corpus.targets_per_verb=1", "corpus.primes_per_verb=2"
    return *parts, f"+study.fate={fates}", "wandb.mode=disabled", *small


def model(**_):
    return SimpleNamespace(check=lambda need: None)


class Study:
    def __init__(self, fate, **_):
        self.fate = fate

    def measure(self, job):
        if self.fate == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(3 * (self.fate == "slow"))
        job.run.write("trials.parquet", pd.read_parquet(SCORED).head(4))
