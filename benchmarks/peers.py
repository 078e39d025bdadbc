"""Other ways to get ife's scores, each timed at its best batch size and without its loading.

None of them shares work between trials or primes, so a sample gives its rate.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import groupby
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

type Pairs = Sequence[tuple[str, str]]
type Score = Callable[[Pairs, int], list[float]]
"""The log-prob of each target after its prime, which may be empty, at a batch size."""

_FEWEST_IN_TUNING = 64


class Source(NamedTuple):
    name: str
    device: str
    dtype: str

    def load(self) -> tuple[Any, Any]:
        network = AutoModelForCausalLM.from_pretrained(
            self.name, dtype=self.dtype, device_map=self.device
        )
        return network.eval(), AutoTokenizer.from_pretrained(self.name)

    @property
    def batch_sizes(self) -> tuple[int, ...]:
        return (16, 32, 64, 128, 256) if self.device == "cpu" else (64, 128, 256, 512, 1024)


class PeerRun(NamedTuple):
    setting: str
    trials_per_second: float
    logps: list[float]
    """Of the first of the pairs that it was given."""


def batched_transformers(network: Any, tokenizer: Any) -> Score:
    def tokens_of(texts: Iterable[str]) -> list[list[int]]:
        encoded = tokenizer(list(texts), add_special_tokens=False)["input_ids"]
        return [[tokenizer.bos_token_id, *ids] for ids in encoded]

    @torch.no_grad()
    def score(pairs: Pairs, batch: int) -> list[float]:
        sums = []
        for chunk in _chunks(pairs, batch):
            rows = tokens_of(f"{prime} {target}".strip() for prime, target in chunk)
            starts = map(len, tokens_of(prime for prime, _ in chunk))
            width = max(map(len, rows))
            tensor = partial(torch.tensor, device=network.device)
            tokens = tensor([row + row[:1] * (width - len(row)) for row in rows])
            spans = tensor(list(zip(starts, map(len, rows), strict=True)))
            logits = network(input_ids=tokens[:, :-1], use_cache=False).logits
            exact = torch.promote_types(logits.dtype, torch.float32)
            logps = logits.log_softmax(-1, dtype=exact).gather(-1, tokens[:, 1:, None])[..., 0]
            places = torch.arange(1, width, device=network.device)
            sums.append(logps.where((spans[:, :1] <= places) & (places < spans[:, 1:]), 0).sum(1))
        return torch.cat(sums).tolist()

    return score


def minicons(network: Any, tokenizer: Any) -> Score:
    from minicons.scorer import IncrementalLMScorer

    scorer = IncrementalLMScorer(network, str(network.device), tokenizer=tokenizer)
    options = {
        "bos_token": tokenizer.encode("A")[0] != tokenizer.bos_token_id,
        "reduction": lambda logps: logps.sum().item(),
    }

    @torch.no_grad()
    def score(pairs: Pairs, batch: int) -> list[float]:
        logps = []
        for chunk in _chunks(pairs, batch):
            primes, targets = map(list, zip(*chunk, strict=True))
            if primes[0]:
                logps += scorer.conditional_score(primes, targets, **options)
            else:
                logps += scorer.sequence_score(targets, **options)
        return logps

    return score


_SCORERS = {"minicons": minicons, "batched transformers": batched_transformers}


def time_in_context(peer: str, source: Source, pairs: Pairs, seconds: float) -> PeerRun:
    """It scores for about so many seconds."""
    if peer == "CTranslate2":
        ways = _ctranslate2(source)
    else:
        ways = {"": (_SCORERS[peer](*source.load()), 1)}
    tuned = {way: _tune(*each, source, pairs) for way, each in ways.items()}
    way = max(tuned, key=tuned.__getitem__)
    (rate, batch), (score, workers) = tuned[way], ways[way]
    at_once = batch * workers
    sample = pairs[: at_once * max(1, round(rate * seconds / at_once))]
    start = time.perf_counter()
    logps = score(sample, batch)
    return PeerRun(f"batch {batch}{way}", len(sample) / (time.perf_counter() - start), logps)


def time_plain_loop(
    scorer: str, source: Source, mode: dict[str, Any], pairs: Pairs, seconds: float
) -> PeerRun:
    """Fine-tuning as one would write it by hand: peft, torch's Adam, score, and restore.

    `mode` is that of a run.json, and `pairs` are grouped by prime.
    """
    from peft import LoraConfig, get_peft_model

    network, tokenizer = source.load()
    score = _SCORERS[scorer](network, tokenizer)
    if mode["update"] == "lora":
        torch.manual_seed(mode["seed"])
        config = LoraConfig(
            r=mode["lora_rank"], lora_alpha=mode["lora_alpha"], target_modules="all-linear"
        )
        network = get_peft_model(network, config).eval()
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    originals = [weight.detach().clone() for weight in weights]

    def learn_and_score(prime: str, targets: Pairs, batch: int, steps: int) -> list[float]:
        ids = [tokenizer.bos_token_id, *tokenizer.encode(prime, add_special_tokens=False)]
        tokens = torch.tensor([ids], device=source.device)
        optimizer = torch.optim.Adam(weights, lr=mode["lr"])
        for _ in range(steps):
            network(input_ids=tokens, labels=tokens).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        logps = score(targets, batch)
        with torch.no_grad():
            for weight, original in zip(weights, originals, strict=True):
                weight.copy_(original)
        return logps

    by_prime = [(p, [("", t) for _, t in own]) for p, own in groupby(pairs, lambda pair: pair[0])]
    _, batch = _tune(score, 1, source, by_prime[0][1])
    learn_and_score(by_prime[0][0], by_prime[0][1][:1], batch, 1)  # to warm up
    start, logps = time.perf_counter(), []
    for prime, targets in by_prime:
        logps += learn_and_score(prime, targets, batch, mode["steps"])
        if time.perf_counter() - start > seconds:
            break
    return PeerRun(f"batch {batch}", len(logps) / (time.perf_counter() - start), logps)


def float64_logps(name: str, pairs: Pairs) -> list[float]:
    return batched_transformers(*Source(name, "cpu", "float64").load())(pairs, 16)


def _ctranslate2(source: Source) -> dict[str, tuple[Score, int]]:
    """With all the cores on one batch, and with a batch for each."""
    from ctranslate2 import Generator
    from ctranslate2.converters import TransformersConverter

    tokenizer = AutoTokenizer.from_pretrained(source.name)

    def score(generator: Generator, pairs: Pairs, batch: int) -> list[float]:
        texts = [[tokenizer.bos_token, *tokenizer.tokenize(f"{p} {t}")] for p, t in pairs]
        results = generator.score_batch(texts, max_batch_size=batch)
        return [
            sum(result.log_probs[len(tokenizer.tokenize(prime)) :])
            for (prime, _), result in zip(pairs, results, strict=True)
        ]

    cores, ways = torch.get_num_threads(), {}
    with TemporaryDirectory() as folder:
        TransformersConverter(source.name).convert(folder, force=True)
        for workers in sorted({1, cores if source.device == "cpu" else 1}):
            threads = {"inter_threads": workers, "intra_threads": cores // workers}
            generator = Generator(folder, source.device, compute_type=source.dtype, **threads)
            ways[f", workers {workers}"] = partial(score, generator), workers
    return ways


def _tune(score: Score, workers: int, source: Source, pairs: Pairs) -> tuple[float, int]:
    """The best rate and its batch size. Larger ones are tried until two in a row are no better."""
    sizes, rates = source.batch_sizes, []
    score(pairs[: sizes[0] * workers], sizes[0])  # to warm up
    for batch in sizes:
        sample, start = pairs[: max(_FEWEST_IN_TUNING, batch * workers)], time.perf_counter()
        try:
            score(sample, batch)
        except torch.OutOfMemoryError:
            break
        rates.append((len(sample) / (time.perf_counter() - start), batch))
        if max(rates) not in rates[-2:] or batch >= len(pairs):
            break
    return max(rates)


def _chunks(pairs: Pairs, size: int) -> list[Pairs]:
    return [pairs[start : start + size] for start in range(0, len(pairs), size)]
