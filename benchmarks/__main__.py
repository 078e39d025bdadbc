"""Runs ife beside its peers on the same trials, checks that the scores agree, and prints ratios."""

import argparse
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.concat_peers import PEERS, Pairs, batch_sizes
from benchmarks.plain_loop import plain_loop
from benchmarks.product import Run, corpus_overrides, run_ife
from benchmarks.timing import PeerRun, time_peer
from ife.records import SCORING_TOLERANCE

CASES = {
    "concat": [],
    "bfloat16": ["model.dtype=bfloat16"],
    "fresh": [],
    "lora": ["mode=finetune", "mode.update=lora"],
    "full": ["mode=finetune", "mode.update=full"],
}
SLOPE_TOLERANCE = 0.003


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--model", default="openai-community/gpt2", help="a hub id or a folder")
    add("--device", default="cpu")
    add("--dtype", default="float32", help="for both sides; only float32 is held to the tolerance")
    add("--seed", type=int, default=0)
    add("--cases", nargs="+", choices=CASES, default=list(CASES))
    add("--peers", nargs="+", choices=PEERS, default=list(PEERS), help="the peers in concat")
    add("--share", type=float, default=1, help="the share of the corpus's primes that ife runs")
    add("--peer-trials", type=int, default=2048, help="trials that a peer scores in concat")
    add("--peer-primes", type=int, default=4, help="primes that the plain loop trains on")
    add("--keep", type=Path, help="a new folder in which to keep ife's runs")
    return parser.parse_args()


def pairs_of(trials: pd.DataFrame) -> Pairs:
    return list(zip(trials["prime"], trials["target"], strict=True))


def peer_runs(
    run: Run, arguments: argparse.Namespace
) -> Iterator[tuple[str, pd.DataFrame, PeerRun]]:
    """A peer shares no work between trials or primes, so a sample gives its rate."""
    trials = run.trials
    model = arguments.model, arguments.device, arguments.dtype
    if run.record["mode"]["name"] == "concat":
        sample = trials.sample(min(arguments.peer_trials, len(trials)), random_state=arguments.seed)
        tuning = sample[: max(batch_sizes(arguments.device))]
        peers = {name: partial(PEERS[name], *model) for name in arguments.peers}
    else:
        primes = trials["prime"].drop_duplicates().sample(frac=1, random_state=arguments.seed)
        sample = trials[trials["prime"].isin(primes.head(arguments.peer_primes))]
        sample = sample.sort_values("prime")
        tuning = sample[sample["prime"] == primes.iloc[0]]
        peers = {"plain loop": partial(plain_loop, *model, run.record)}
    for name, peer in peers.items():
        yield name, sample, time_peer(peer, pairs_of(tuning), pairs_of(sample))


def compare(arguments: argparse.Namespace, folder: Path) -> bool:
    """Prints as it goes, and returns whether all scores agreed."""
    common = [
        f"model.name='{arguments.model}'",
        f"model.device={arguments.device}",
        f"model.dtype={arguments.dtype}",
        f"seed={arguments.seed}",
    ]
    wanted = {*arguments.cases, *(["concat"] if "bfloat16" in arguments.cases else [])}
    if arguments.dtype != "float32":
        wanted -= {"full", "bfloat16"}  # both need a float32 run
    runs, peers, agreed = {}, {}, True
    for case in (case for case in CASES if case in wanted):
        path = folder / f"{case}.csv"
        corpus = corpus_overrides(case == "fresh", arguments.seed, arguments.share, path)
        run = runs[case] = run_ife([*common, *corpus, *CASES[case]], folder / case)
        size = run.record["corpus"]
        rate = size["trials"] / run.seconds
        print(
            f"{case}: {size['trials']} trials and {size['primes']} primes in {run.seconds:.1f} s, "
            f"{rate:.1f} trials/s, {run.peak_gigabytes:.2f} GB, {run.record['scoring']}"
        )
        if case == "bfloat16":  # held to float32's slopes, and timed against its peers
            peers[case] = peers["concat"]
            errors = (run.trials["logp"] - runs["concat"].trials["logp"]).abs()
            shifts = (run.slopes - runs["concat"].slopes).abs().groupby("statistic").max()
            print(f"  log-prob error: mean {errors.mean():.3f}, largest {errors.max():.3f}")
            print(f"  largest change in a slope: {shifts.round(4).to_dict()}")
            # The tolerance is in shares; log-odds slopes are on a scale several times larger.
            agreed &= bool((shifts.drop("log_odds", errors="ignore") <= SLOPE_TOLERANCE).all())
        else:
            peers[case] = list(peer_runs(run, arguments))
        for name, sample, peer in peers[case]:
            gap = np.abs(run.trials["logp"][sample.index] - peer.logps).max()
            if run.record["model"]["dtype"] == "float32":
                agreed &= bool(gap <= SCORING_TOLERANCE)
            print(
                f"  {rate / peer.trials_per_second:5.2f}x {name} ({peer.setting}): "
                f"{peer.trials_per_second:.1f} trials/s, largest difference {gap:.1e}",
                flush=True,
            )
    print(f"Hardware: {run.record['hardware']}")
    return agreed


def main() -> None:
    arguments = parse_arguments()
    with TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        if not compare(arguments, folder):
            sys.exit("The scores do not agree.")


if __name__ == "__main__":
    main()
