"""`check=true`: scores samples of what is left, says how the job would run, and stores nothing."""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any, NamedTuple
lazy from resource import RUSAGE_SELF, getrusage  # Windows lacks it

import numpy as np
import psutil
lazy from torch import cuda  # a served model needs no torch

from ife.backends.model import Model
from ife.records import Checked, Corpus, Need, Unit
from ife.scoring.scorer import Scorer, Stage, admitted, batches_of, costs_of, count_trials, in_order
from ife.scoring.scores import Scores

# A sample grows until it takes this share of its stage's time, within these seconds.
_SHARE_TIMED, _LEAST_SECONDS, _MOST_SECONDS = 0.04, 2, 30
_STAGES_TIMED = 4  # of one mode; the vector map has over a hundred
_STRETCHES = 4
_UNITS_IF_DONE = 8  # to show a speed, though the store has every score
_UNITS_COMPARED, _TARGETS_COMPARED = 2, 8


class _Forecast(NamedTuple):
    """For one process."""

    setup_seconds: float
    scoring_seconds: float
    largest_gap: float | None
    described: dict[str, Any]
    peak_bytes: tuple[int, int]


@dataclass
class Check(Scorer):
    """In place of giving scores, it ends the job by raising `Checked`."""

    started: float = 0
    afterwards: Callable[[Any], float] | None = None
    """The seconds that the study's further work with the model would take."""

    def score(self, stages: Sequence[Stage], not_trials: Collection[str] = ()) -> list[Scores]:
        *_, left = self.look_up(stages)
        wanted, to_do = count_trials(stages, not_trials), count_trials(left, not_trials)
        seconds, is_done = time.perf_counter() - self.started, not any(s.units for s in left)
        timed = [Stage(m, units[:_UNITS_IF_DONE]) for m, units in stages] if is_done else left
        with closing(self.in_processes(_forecast, timed)) as each:
            forecasts: list[_Forecast] = list(each)
        rate = count_trials(timed, not_trials) / max(f.scoring_seconds for f in forecasts)
        if not is_done:
            seconds += max(f.setup_seconds + f.scoring_seconds for f in forecasts)
        if self.afterwards:
            seconds += self.afterwards(self.model)

        described = [f.described for f in forecasts]
        gaps = [f.largest_gap for f in forecasts if f.largest_gap is not None]
        host, gpu = np.max([f.peak_bytes for f in forecasts], axis=0) / 1e9
        memory = f"{gpu:.1f} GB of GPU memory and " * bool(gpu) + f"{host:.1f} GB of main memory"
        lines = {
            "Device": _each_once(map(_device, described)),
            "Dtype": _each_once(map(_dtype, described)),
            "Scoring path": _each_once(each["scoring"]["path"] for each in described),
            "Agreement": f"within {max(gaps):.1g} of the plain scorer, in a sentence's log-prob"
            if gaps
            else "not measured, since a server has no plain scorer",
            "Memory": memory + " for each process" * (self.processes > 1),
            "Processes": self.processes,
            "Trials": f"{wanted:,}, of which the store has {wanted - to_do:,}",
            "Speed": f"{rate:,.{0 if rate >= 10 else 2}f} trials a second",
            "Time": f"about {_in_words(seconds)}, and then the tables and the report",
        }
        raise Checked(
            "\n".join(f"{name + ':':<14}{value}" for name, value in lines.items()),
            f"about {_in_words(seconds)} for {to_do:,} trials",
        )


def _forecast(
    load: Callable[[], Model], stages: Sequence[Stage], corpus: Corpus
) -> Generator[_Forecast]:
    """Every process times its own shard at once, as they would share the machine in the job."""
    by_mode = defaultdict(list)
    for stage in stages:
        if stage.units:
            by_mode[stage.mode.name].append(stage)
    if not by_mode:
        return
    with suppress(OSError):  # on Linux, forgets the peak of a sweep's earlier jobs
        Path("/proc/self/clear_refs").write_text("5")
    start, scoring, gaps = time.perf_counter(), 0.0, []
    with admitted(load, stages) as model:
        setup = time.perf_counter() - start
        _take_peaks(model)
        for alike in by_mode.values():
            timed = Random(0).sample(alike, min(len(alike), _STAGES_TIMED))
            once, seconds = np.sum([_time(model, stage, corpus) for stage in timed], axis=0)
            setup += once
            scoring += seconds * _cost(alike) / _cost(timed)
            if hasattr(model, "scoring_plainly"):
                gaps.append(gap_to_plain(model, timed[0], corpus))
        gap = max(gaps, default=None)
        yield _Forecast(setup, scoring, gap, model.describe(), _take_peaks(model))


def _take_peaks(model: Model) -> tuple[int, int]:
    """Bytes on the host, and on this process's GPUs since this was last called."""
    on_gpus = 0
    if model.describe()["hardware"].get("gpu"):
        for gpu in range(cuda.device_count()):
            if peak := cuda.max_memory_allocated(gpu):
                on_gpus += peak
                cuda.reset_peak_memory_stats(gpu)
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset, on_gpus
    return getrusage(RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024), on_gpus


def _cost(stages: Sequence[Stage]) -> float:
    return float(sum(costs_of(stage).sum() for stage in stages))


def _time(model: Model, stage: Stage, corpus: Corpus) -> tuple[float, float]:
    """Seconds to get ready, and to score. No unit is scored twice, as a server may charge."""
    mode, rest = stage.mode, in_order(stage.units)

    def seconds_for(units: Sequence[Unit]) -> float:
        start = time.perf_counter()
        for _ in batches_of(model, Stage(mode, units), corpus):
            pass
        return time.perf_counter() - start

    with model.fixed_weights() if mode.need <= Need.ADAPTER else nullcontext():
        first = seconds_for([rest.pop(len(rest) // 2)])  # it pays for whatever is cached
        # An adapter is added for each sample, but in the job only once.
        each_time = seconds_for([]) if mode.need.changes_weights else 0
        size, scored, to_come = 2, 0.0, 0.0
        while rest:
            sample, rest = _stretches(rest, size)
            elapsed = seconds_for(sample)
            seconds = max(elapsed - each_time, elapsed / 10)
            scored += seconds
            to_come = seconds * _cost([Stage(mode, rest)]) / _cost([Stage(mode, sample)])
            enough = np.clip(_SHARE_TIMED * to_come, _LEAST_SECONDS, _MOST_SECONDS)
            if seconds >= 0.6 * enough:
                break
            size = int(np.ceil(size * min(enough / seconds, 16)))
    return (first, scored + to_come) if scored else (0, first)


def _stretches(units: list[Unit], size: int) -> tuple[list[Unit], list[Unit]]:
    """A sample, and the rest. Neighbours share prefixes, so a few long stretches are taken."""
    parts = min(_STRETCHES, size)
    sample, rest, length = [], [], -(-size // parts)
    for part in range(parts):
        own = units[part * len(units) // parts : (part + 1) * len(units) // parts]
        start = max(0, (len(own) - length) // 2)
        sample += own[start : start + length]
        rest += own[:start] + own[start + length :]
    return sample, rest


def gap_to_plain(model: Any, stage: Stage, corpus: Corpus) -> float:
    """The largest, in the log-probs of a few targets. `model` is a `LanguageModel`."""
    drawn = Random(0).sample(list(stage.units), min(len(stage.units), _UNITS_COMPARED))
    few = Stage(stage.mode, [Unit(unit.prime, unit.targets[:_TARGETS_COMPARED]) for unit in drawn])
    fast = Scores(list(batches_of(model, few, corpus)))
    with model.scoring_plainly():
        plain = Scores(list(batches_of(model, few, corpus)))
    pairs = [fast.rows[name].to_pylist() for name in ("prime", "target")]
    return float(np.abs(fast.logps(*pairs) - plain.logps(*pairs)).max())


def _device(described: dict[str, Any]) -> str:
    if not (hardware := described["hardware"]):
        return f"the server at {described['model']['base_url']}"
    name = hardware["gpu"] or f"{hardware['cpu']}, threads: {hardware['threads']}"
    places = hardware["weights_on"]
    return f"{hardware['device']} ({name})" + f", weights on {', '.join(places)}" * (
        len(places) > 1
    )


def _dtype(described: dict[str, Any]) -> str:
    parts = described["model"].get("dtype", "the server's"), described["model"].get("quantization")
    return ", ".join(filter(None, parts))


def _each_once(texts: Any) -> str:
    return "; ".join(dict.fromkeys(texts))


def _in_words(seconds: float) -> str:
    if seconds < 120:
        return f"{max(seconds, 2):.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.1f} hours"
