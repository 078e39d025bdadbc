"""Runs ife as a user does: one whole process, from start-up to the report."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

import pandas as pd

from tests.settings import generated_corpus

COLUMNS = ("prime_verb", "prime_do", "prime_pd", "target_verb", "target_do", "target_pd")


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_gigabytes: float
    folder: Path

    @property
    def trials(self) -> pd.DataFrame:
        return pd.read_parquet(self.folder / "trials.parquet")

    @property
    def slopes(self) -> pd.Series:
        return pd.read_csv(self.folder / "fits.csv", index_col=[0, 1])["slope"]

    @property
    def record(self) -> dict:
        return json.loads((self.folder / "run.json").read_text())


def run_ife(overrides: Sequence[str], folder: Path) -> Run:
    command = [sys.executable, "-m", "ife.run", *overrides, f"hydra.run.dir='{folder}'"]
    command += ["wandb.mode=offline", f"store.dir='{folder / 'store'}'"]  # empty, so all is scored
    log = folder.with_suffix(".log")
    start = time.perf_counter()
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"ife failed:\n{log.read_text()}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Run(seconds, usage.ru_maxrss * unit / 1e9, folder)


def corpus_overrides(fresh: bool, seed: int, share: float, path: Path) -> list[str]:
    """The default corpus, or a file with a share of its primes, each with all its targets."""
    if share == 1:
        return ["corpus.primes_per_verb=null"] if fresh else []
    items = generated_corpus(primes_per_verb=None if fresh else 10, seed=seed).build().items
    primes = list(dict.fromkeys(item.prime for item in items))
    kept = set(Random(seed).sample(primes, max(1, round(share * len(primes)))))
    rows = [
        [cell for t in (item.prime, item.target) for cell in (t.group, *reversed(t.sentences))]
        for item in items
        if item.prime in kept
    ]
    pd.DataFrame(rows, columns=COLUMNS).to_csv(path, index=False)
    return ["corpus=file", f"corpus.path='{path}'"]
