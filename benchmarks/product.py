"""Runs ife as a user does: a whole process from start-up to the report, or a call in Python."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

import ife
from ife.records import Item

_COLUMNS = ("prime_verb", "prime_do", "prime_pd", "target_verb", "target_do", "target_pd")


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_gigabytes: float
    folder: Path

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.peak_gigabytes:.1f} GB"

    @property
    def trials(self) -> pd.DataFrame:
        return pd.read_parquet(self.folder / "trials.parquet")

    @property
    def slopes(self) -> pd.Series:
        return pd.read_csv(self.folder / "fits.csv", index_col=[0, 1])["slope"]

    @property
    def record(self) -> dict:
        return json.loads((self.folder / "run.json").read_text())


def run_module(arguments: Sequence[object], folder: Path, should_fail: bool = False) -> Run:
    """Its output goes to a log beside the folder."""
    command, log = [sys.executable, "-m", *map(str, arguments)], Path(f"{folder}.log")
    start = time.perf_counter()
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if bool(status) != should_fail:
        raise RuntimeError(f"{arguments[0]} ended with status {status}:\n{log.read_text()}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Run(seconds, usage.ru_maxrss * unit / 1e9, folder)


def run_ife(overrides: Sequence[str], folder: Path, should_fail: bool = False) -> Run:
    """Its store is empty, unless the overrides name another."""
    own = "wandb.mode=offline", f"hydra.run.dir='{folder}'", f"store.dir='{folder}-store'"
    return run_module(["ife.run", *own, *overrides], folder, should_fail)


def run_sweep(overrides: Sequence[str], folder: Path) -> Run:
    return run_ife([*overrides, f"hydra.sweep.dir='{folder}'", "--multirun"], folder)


def time_score_pairs(
    name: str, device: str, tables: Sequence[pd.DataFrame]
) -> list[tuple[float, pd.DataFrame]]:
    """The seconds and the scores of each table, once the model is loaded and checked."""
    model, found = ife.load_model(name, device=device, dtype="float32"), []
    ife.score_pairs(model, tables[0][:1])
    for table in tables:
        start = time.perf_counter()
        scored = ife.score_pairs(model, table)
        found.append((time.perf_counter() - start, scored))
    return found


def as_file(items: Iterable[Item], path: Path) -> list[str]:
    """Writes these datives, and returns the overrides that read them."""
    rows = [
        [cell for t in (item.prime, item.target) for cell in (t.group, *reversed(t.sentences))]
        for item in items
    ]
    pd.DataFrame(rows, columns=_COLUMNS).to_csv(path, index=False)
    return ["corpus=file", f"corpus.path='{path}'"]
