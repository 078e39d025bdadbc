"""Times ife beside its peers on the same trials, and checks that the scores agree."""

import argparse
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.peers import PeerRun, Source, float64_logps, time_in_context, time_plain_loop
from benchmarks.product import Run, as_file, run_ife, run_module, run_sweep, time_score_pairs
from benchmarks.random_models import SHAPES, save_random_model
from benchmarks.settings import settings, with_share_of_primes
from benchmarks.training import time_training
from ife.records import SCORING_TOLERANCE

_PLAIN_LOOP = "the plain loop"
_SLOPE_TOLERANCE = 0.003
_MOST_PEER_TRIALS, _TRIALS_IN_FLOAT64 = 8192, 32
_FIFTH = {"targets_per_verb": 10, "primes_per_verb": 2}
"""Of the default corpus. As there, a prime meets 210 target sentences."""


@dataclass(frozen=True)
class Case:
    peers: tuple[str, ...] = ("minicons",)
    share: float = 1
    """Of the corpus's primes, each with all its targets."""
    overrides: tuple[str, ...] = ()
    model: str | None = None
    """A hub id or one of `SHAPES`, in place of --model."""
    corpus: dict[str, Any] = field(default_factory=dict)


CASES = {
    "concat": Case(("CTranslate2", "minicons")),
    "bfloat16": Case((), overrides=("model.dtype=bfloat16",)),
    "fresh": Case(("CTranslate2",), corpus=_FIFTH | {"primes_per_verb": None}),
    "lora": Case((_PLAIN_LOOP,), 1, ("mode=finetune", "mode.update=lora"), corpus=_FIFTH),
    "full": Case((_PLAIN_LOOP,), 0.2, ("mode=finetune", "mode.update=full"), corpus=_FIFTH),
    "pythia": Case(share=0.6, model="EleutherAI/pythia-160m", corpus=_FIFTH),
    **{s: Case(share=0.4, model=s, corpus=_FIFTH) for s in ("alibi", "window", "sinks", "hybrid")},
    "state-space": Case(share=0.25, model="state-space", corpus=_FIFTH),
}
OTHERS = ("training", "small", "stored", "host", "sweep", "python")


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a process of its own, so that its threads and memory affect nothing else."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


class Benchmark:
    """Each case prints what it finds, and returns whether the scores agree."""

    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self.arguments, self.folder = arguments, folder
        self.runs: dict[str, tuple[Run, list[str]]] = {}
        self.peer_rates: dict[str, dict[str, float]] = {}

    def model(self, name: str | None = None) -> str:
        name = name or self.arguments.model
        if name not in SHAPES:
            return name
        if not (place := self.folder / f"{name}-model").exists():
            apart(save_random_model, name, place, "cpu", "float32", self.arguments.layers)
        return str(place)

    def on(self, model: str) -> list[str]:
        return ["model=hf", f"model.name='{model}'", f"model.device={self.arguments.device}"]

    def job(self, name: str) -> Run:
        if name not in self.runs:
            case = CASES[name]
            overrides = [*self.on(self.model(case.model)), "model.dtype=float32", *case.overrides]
            if (share := self.arguments.share or case.share) < 1:
                items = with_share_of_primes(
                    settings("corpus/pronoun", **case.corpus).build(), share
                )
                overrides += as_file(items, self.folder / f"{name}.csv")
            else:
                overrides += [f"corpus.{key}={v or 'null'}" for key, v in case.corpus.items()]
            self.runs[name] = run_ife(overrides, self.folder / name), overrides
        return self.runs[name][0]

    def beside_peers(self, name: str) -> bool:
        run, case = self.job(name), CASES[name]
        record, trials = run.record, run.trials
        rate, scoring = len(trials) / run.seconds, len(trials) / record["timings"]["scoring"]
        print(
            f"{name}: {len(trials):,} trials in {run}; {rate:.1f} trials/s, and {scoring:.1f} in "
            f"scoring alone; {record['scoring']}"
        )
        source = Source(self.model(case.model), self.arguments.device, "float32")
        agreed, rates = True, self.peer_rates.setdefault(name, {})
        for peer in case.peers:
            sample = trials.sample(frac=1, random_state=0)
            if peer == _PLAIN_LOOP:
                sample = sample.iloc[pd.factorize(sample["prime"])[0].argsort(kind="stable")]
                timing = time_plain_loop, "minicons", source, record["mode"]
            else:
                timing = time_in_context, peer, source
            pairs = _pairs_of(sample[:_MOST_PEER_TRIALS])
            found: PeerRun = apart(*timing, pairs, self.arguments.peer_seconds)
            theirs = rates[peer] = found.trials_per_second
            print(
                f"  {rate / theirs:.2f}x {peer}, and {scoring / theirs:.2f}x in scoring alone: "
                f"{theirs:.1f} trials/s at {found.setting}, on {len(found.logps)} trials"
            )
            exact_model = None if peer == _PLAIN_LOOP else source.name
            agreed &= _agree(sample[: len(found.logps)], np.array(found.logps), exact_model)
        return agreed and (name != "bfloat16" or self.is_near_float32(run))

    def is_near_float32(self, run: Run) -> bool:
        exact = self.job("concat")
        for peer, theirs in self.peer_rates.get("concat", {}).items():
            print(f"  {len(run.trials) / run.seconds / theirs:.2f}x {peer} in float32")
        errors = (run.trials["logp"] - exact.trials["logp"]).abs()
        shifts = (run.slopes - exact.slopes).abs().groupby("statistic").max()
        print(f"  log-prob error: mean {errors.mean():.3f}, largest {errors.max():.3f}")
        print(f"  largest change in a slope: {shifts.round(4).to_dict()}")
        # The tolerance is in shares; the other slopes are on larger scales.
        shares = shifts.filter(["published", "unprimed", "adjusted"])
        return bool((shares <= _SLOPE_TOLERANCE).all())

    def training(self) -> bool:
        print("training:", apart(time_training, self.model(), self.arguments.share or 0.15))
        return True

    def small(self) -> bool:
        """A file of 20 items beside a minicons script, and the same file with a bad last row."""
        model, file, out = self.model(), self.folder / "small.csv", self.folder / "small.txt"
        items = Random(0).sample(settings("corpus/pronoun").build().items, 20)
        overrides = [*self.on(model), "model.dtype=float32", *as_file(items, file)]
        script = ["benchmarks.minicons_script", model, self.arguments.device, file, out]
        ours, theirs = [], []
        for turn in range(self.arguments.repeats):
            ours.append(run_ife(overrides, self.folder / f"small-{turn}"))
            theirs.append(run_module(script, self.folder / "script"))
        own, other = (median(run.seconds for run in runs) for runs in (ours, theirs))
        print(f"small: {own:.1f} s, {own / other:.2f} times a minicons script's {other:.1f} s")
        print(f"  ife.analyse in {_analysed(ours[0])}")
        agreed = _agree(ours[0].trials, np.loadtxt(out), model)
        file.write_text(file.read_text() + "give,A cook gave him a pie.,,,,\n")
        print(f"  a bad file: {run_ife(overrides, self.folder / 'bad', should_fail=True)}")
        return agreed

    def stored(self) -> bool:
        """The default job again from its store."""
        first, overrides = self.job("concat"), self.runs["concat"][1]
        again = run_ife([*overrides, f"store.dir='{first.folder}-store'"], self.folder / "stored")
        print(f"stored: the job again in {again}")
        return bool(again.trials["logp"].equals(first.trials["logp"]))

    def host(self) -> bool:
        """With a tiny model, nearly all the time is work that a GPU would not speed up."""
        for number, corpus in enumerate(("seed=0", "corpus=wide", "corpus.targets_per_verb=500")):
            run = run_ife([*self.on(self.model("tiny")), corpus], self.folder / f"host-{number}")
            trials, timings = run.record["corpus"]["trials"], run.record["timings"]
            print(f"host: {trials:,} trials in {run}; ife.analyse in {_analysed(run)}; {timings}")
        return True

    def sweep(self) -> bool:
        """Three seeds beside one: small jobs on the model, and default ones on a tiny model."""
        few = [*self.on(self.model()), "corpus=wide", "corpus.verbs=4", "corpus.sets=2"]
        agreed = True
        for size, overrides in (("small", few), ("large", self.on(self.model("tiny")))):
            one = run_ife(overrides, self.folder / f"one-{size}")
            three = run_sweep([*overrides, "seed=0,1,2"], self.folder / f"sweep-{size}")
            print(f"sweep: one job of {len(one.trials):,} trials in {one}, and three in {three}")
            first = Run(0, 0, three.folder / "0").trials
            agreed &= _agree(first, one.trials["logp"].to_numpy(), None)
        return agreed

    def python(self) -> bool:
        """`ife.score_pairs`, which also scores each target unprimed, beside minicons."""
        corpus, model = settings("corpus/pronoun", **_FIFTH).build(), self.model()
        some = with_share_of_primes(corpus, self.arguments.share or 0.2)
        tables = [
            pd.DataFrame(
                [pair for i in items for pair in product(i.prime.sentences, i.target.sentences)],
                columns=["prime", "target"],
            )
            for items in (Random(0).sample(corpus.items, 20), some)
        ]
        timed = apart(time_score_pairs, model, self.arguments.device, tables)
        sample = timed[-1][1].sample(frac=1, random_state=0)
        timing = time_in_context, "minicons", Source(model, self.arguments.device, "float32")
        peer: PeerRun = apart(*timing, _pairs_of(sample), self.arguments.peer_seconds)
        for seconds, scored in timed:
            ratio = len(scored) / seconds / peer.trials_per_second
            print(f"python: {len(scored):,} pairs in {seconds:.1f} s, {ratio:.2f}x minicons")
        return _agree(sample[: len(peer.logps)], np.array(peer.logps), model)


def _analysed(run: Run) -> Run:
    out = Path(f"{run.folder}-analysed")
    return run_module(["ife.analyse", run.folder, "--out", out], out)


def _pairs_of(trials: pd.DataFrame) -> list[tuple[str, str]]:
    return list(zip(trials["prime"], trials["target"], strict=True))


def _agree(trials: pd.DataFrame, theirs: np.ndarray, model: str | None) -> bool:
    """Past the usual tolerance, ife may be up to four times as far from float64 as its peer is."""
    ours = trials["logp"].to_numpy()
    gaps = np.abs(ours - theirs)
    print(f"    largest difference in a log-prob: {gaps.max():.1e}")
    if gaps.max() <= SCORING_TOLERANCE or not model:
        return bool(gaps.max() <= SCORING_TOLERANCE)
    worst = gaps.argsort()[-_TRIALS_IN_FLOAT64:]
    exact = np.array(apart(float64_logps, model, _pairs_of(trials.iloc[worst])))
    own, other = (np.abs(logps[worst] - exact).max() for logps in (ours, theirs))
    print(f"    from float64: ife {own:.1e}, the peer {other:.1e}")
    return bool(own <= max(SCORING_TOLERANCE, 4 * other))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add, names = parser.add_argument, [*CASES, *OTHERS]
    add("--cases", nargs="+", choices=names, default=names)
    add("--model", default="openai-community/gpt2", help="a hub id, a folder, or a random shape")
    add("--device", default="cpu")
    add("--share", type=float, help="of the corpus's primes, in place of each case's own")
    add("--layers", type=int, help="of the random models, in place of their own number")
    add("--peer-seconds", type=float, default=8, help="how long a peer is timed, once it is tuned")
    add("--repeats", type=int, default=3, help="of the small file, whose median counts")
    add("--keep", type=Path, help="a new folder in which to keep ife's runs")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    failed = []
    with TemporaryDirectory() as scratch:
        benchmark = Benchmark(arguments, (arguments.keep or Path(scratch)).resolve())
        benchmark.folder.mkdir(parents=True, exist_ok=not arguments.keep)
        for name in arguments.cases:
            try:
                agreed = (
                    benchmark.beside_peers(name) if name in CASES else getattr(benchmark, name)()
                )
            except Exception:  # the other cases are still worth their time
                traceback.print_exc()
                agreed = False
            failed += [] if agreed else [name]
        if records := list(benchmark.folder.glob("*/run.json")):
            print("Hardware:", next(filter(None, map(_hardware, records)), None))
    if failed:
        sys.exit(f"These cases failed, or their scores do not agree: {', '.join(failed)}.")


def _hardware(record: Path) -> Any:
    return Run(0, 0, record.parent).record.get("hardware")


if __name__ == "__main__":
    main()
