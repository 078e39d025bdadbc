"""LoRA's training alone, beside the time that its matrix products need."""

import time
import timeit
from random import Random

import torch

from benchmarks.settings import settings
from ife.backends.hf.kernels import linear_layers
from ife.records import Need, Unit

_ROWS = 1024


def time_training(name: str, share: float) -> str:
    model = settings("model/hf", name=name, device="cpu").load(Need.ADAPTER)
    mode, corpus = settings("mode/finetune"), settings("corpus/pronoun").build()
    primes = Random(0).sample(corpus.exposures, max(1, round(share * len(corpus.exposures))))
    layers = list(linear_layers(model.network).values())

    def seconds_for(some: list[str]) -> float:
        start = time.perf_counter()
        for _ in mode.score(model, [Unit(prime, ()) for prime in some], corpus):
            pass
        return time.perf_counter() - start

    with model.fixed_weights():
        with torch.no_grad():
            rate = max(map(_operations_per_second, layers[:4]))
        seconds_for(primes[:2])  # to warm up
        seconds = seconds_for(primes) - seconds_for([])  # minus adding the adapter
    tokens = sum(len(each.tokens) - 1 for each in model.encoder.encode_distinct(primes).values())
    # Each step goes forward and back through the frozen weights, and a last pass gives the loss.
    passes = 2 * mode.steps + 1
    arithmetic = 2 * sum(layer.weight.numel() for layer in layers) * tokens * passes / rate
    return (
        f"{len(primes)} primes in {seconds:.1f} s, {seconds / arithmetic:.2f} times the "
        f"{arithmetic:.1f} s of their matrix products at {rate / 1e9:.0f} GFLOP/s"
    )


def _operations_per_second(layer: torch.nn.Module) -> float:
    inputs = torch.randn(_ROWS, getattr(layer, "in_features", layer.weight.shape[0]))
    seconds = min(timeit.repeat(lambda: layer(inputs), number=1, repeat=12))
    return 2 * _ROWS * layer.weight.numel() / seconds
