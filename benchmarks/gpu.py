"""Checks every mode in every type on a GPU, and times concat and LoRA beside their peers.

It makes its own model, and needs neither a network, nor Hydra, nor W&B, nor the peers' packages.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from accelerate.utils.memory import clear_device_cache

from benchmarks.peers import Source, time_in_context, time_plain_loop
from benchmarks.random_models import SHAPES, save_random_model
from benchmarks.settings import settings, with_share_of_primes
from ife.backends.hf.language_model import LanguageModel
from ife.backends.hf.precision import working_dtype
from ife.backends.model import Pinned
from ife.modes.concat import UNPRIMED
from ife.records import Corpus, Need, Request, Unit, UserError
from ife.scoring.scorer import Scorer, Stage, batches_of, primed, unprimed
from ife.scoring.scores import Scores
from ife.store.store import Store

DTYPES = ("float32", "bfloat16", "float16")
_PRIMES_CHECKED, _TARGETS_CHECKED = 6, 12
_LAYERS_IN_FULL_UPDATES = 2  # all 32 would need 135 GB


def check_modes(model: LanguageModel, modes: dict[str, Any], corpus: Corpus) -> Iterator[bool]:
    """Whether each mode gives the plain scorer's log-probs, within the model's own rounding."""
    every = primed(UNPRIMED, corpus.items).units
    drawn = Random(0).sample(every, min(len(every), _PRIMES_CHECKED))
    units = [Unit(unit.prime, unit.targets[:_TARGETS_CHECKED]) for unit in drawn]
    requests = [Request(target, unit.prime) for unit in units for target in unit.targets]
    primes, targets = [r.context for r in requests], [r.text for r in requests]
    before = np.array([each.total for each in model.score(list(map(Request, targets)))])

    def logps(mode: Any) -> np.ndarray:
        return Scores(list(batches_of(model, Stage(mode, units), corpus))).logps(primes, targets)

    for name, mode in modes.items():
        fast, path = logps(mode), model.describe()["scoring"]["path"]
        # Adam magnifies any rounding.
        if name == "lora" and working_dtype(model.network) == torch.float32:
            mode = mode.model_copy(update={"primes_per_pass": 1})
        with model.scoring_plainly():
            gap = float(np.abs(fast - logps(mode)).max())
        # A mode that changed nothing would agree too, as LoRA would if its gradients vanished.
        effect = float(np.abs(fast - before).max())
        is_right = effect > gap and model.rounding.explains(gap, model.encoder.encode(requests))
        print(
            f"  {name}: {'agrees' if is_right else 'FAILS'} on the path '{path}'. It differs by "
            f"{gap:.1e}, and a prime moves a log-prob by up to {effect:.2f}."
        )
        yield is_right


def time_mode(source: Source, mode: Any, corpus: Corpus, peer_seconds: float) -> None:
    """ife's time covers all of a job's scoring, with its checks, but not the loading."""
    stage = primed(mode, corpus.items)
    pairs = [(unit.prime, target) for unit in stage.units for target in unit.targets]
    scorer = Scorer(Pinned(_local(source), {}), mode.need, Store(dir=None), corpus)
    scorer.model  # noqa: B018
    start = time.perf_counter()
    _, scores = scorer.score([unprimed(corpus.target_regions), stage])
    seconds = time.perf_counter() - start
    del scorer
    clear_device_cache(garbage_collection=True)

    if mode.need is Need.SCORES:
        name, peer = "concat", "batched transformers"
        Random(0).shuffle(pairs)
        found = time_in_context(peer, source, pairs, peer_seconds)
    else:
        name, peer = "lora", "the plain loop"
        found = time_plain_loop(
            "batched transformers", source, mode.key(corpus), pairs, peer_seconds
        )
    clear_device_cache(garbage_collection=True)
    ours = scores.logps(*map(list, zip(*pairs[: len(found.logps)], strict=True)))
    rate = len(pairs) / seconds
    print(
        f"  {name}: {len(pairs):,} trials in {seconds:.1f} s, {rate:.0f} trials/s, "
        f"{rate / found.trials_per_second:.1f}x {peer} ({found.trials_per_second:.0f} trials/s at "
        f"{found.setting}). Log-probs differ by up to {np.abs(ours - found.logps).max():.1e}."
    )


def _local(source: Source) -> Any:
    return settings("model/hf", **source._asdict())


def main(command_line: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    add = parser.add_argument
    add("--shape", choices=SHAPES, default="llama-2-7b")
    add("--device", default="cuda")
    add("--dtypes", nargs="*", choices=DTYPES, default=DTYPES, help="those that are checked")
    add("--timed", choices=DTYPES, default="bfloat16", help="the type that is timed")
    add("--share", type=float, default=1, help="of the default corpus's primes")
    add("--peer-seconds", type=float, default=10, help="how long a peer is timed, once it is tuned")
    add("--scratch", type=Path, help="a folder with room for the weights, 15 GB by default")
    arguments = parser.parse_args(command_line)
    device = arguments.device
    if device.startswith("cuda") and not torch.cuda.is_available():
        sys.exit("torch finds no GPU. To try the command, add --device cpu --shape tiny.")

    whole = settings("corpus/pronoun").build()
    corpus = Corpus(whole.structures, tuple(with_share_of_primes(whole, arguments.share)))
    modes = {name: settings(f"mode/{name}") for name in ("concat", "vector")}
    modes["lora"] = settings("mode/finetune")
    full = {"full": settings("mode/finetune", update="full")}
    results = []
    with TemporaryDirectory(dir=arguments.scratch) as scratch:
        name, short = (
            save_random_model(
                arguments.shape, Path(scratch, str(layers)), device, "bfloat16", layers
            )
            for layers in (None, _LAYERS_IN_FULL_UPDATES)
        )
        clear_device_cache(garbage_collection=True)
        checks = [(Source(name, device, dtype), modes) for dtype in arguments.dtypes]
        for source, some in [*checks, (Source(short, device, "float32"), full)]:
            print(f"Beside the plain scorer, in {source.dtype}:", flush=True)
            try:
                model = _local(source).load(max(mode.need for mode in some.values()))
                hardware = model.describe()["hardware"]
                results += check_modes(model, some, corpus)
            except UserError as error:
                print(f"  FAILS: {error}")
                results.append(False)
            model = None
            clear_device_cache(garbage_collection=True)
        print(f"Timed in {arguments.timed}:", flush=True)
        for mode in (modes["concat"], modes["lora"]):
            time_mode(Source(name, device, arguments.timed), mode, corpus, arguments.peer_seconds)
    if not all(results):
        sys.exit("Not every mode agrees with the plain scorer.")
    print(f"Hardware: {hardware}")


if __name__ == "__main__":
    main()
