"""Other scorers of a target after a prime. Each yields its settings, to be tried in turn."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from tempfile import TemporaryDirectory
from typing import TypeAlias

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerBase

Pairs: TypeAlias = Sequence[tuple[str, str]]
Settings: TypeAlias = Iterator[tuple[str, Callable[[Pairs], list[float]]]]


def batch_sizes(device: str) -> tuple[int, ...]:
    return (16, 32, 64, 256) if device == "cpu" else (64, 128, 256, 512, 1024)


def adds_bos(tokenizer: PreTrainedTokenizerBase) -> bool:
    return tokenizer.encode("A")[0] == tokenizer.bos_token_id


def ctranslate2(name: str, device: str, dtype: str) -> Settings:
    from ctranslate2 import Generator
    from ctranslate2.converters import TransformersConverter

    tokenizer = AutoTokenizer.from_pretrained(name)

    def score(generator: Generator, batch: int, pairs: Pairs) -> list[float]:
        texts = [[tokenizer.bos_token, *tokenizer.tokenize(f"{p} {t}")] for p, t in pairs]
        results = generator.score_batch(texts, max_batch_size=batch)
        return [
            sum(result.log_probs[len(tokenizer.tokenize(prime)) :])
            for (prime, _), result in zip(pairs, results, strict=True)
        ]

    cores = torch.get_num_threads()
    with TemporaryDirectory() as folder:
        TransformersConverter(name).convert(folder, force=True)
        for workers in sorted({1, cores if device == "cpu" else 1}):
            threads = {"inter_threads": workers, "intra_threads": cores // workers}
            generator = Generator(folder, device=device, compute_type=dtype, **threads)
            for batch in batch_sizes(device):
                yield f"batch {batch}, workers {workers}", partial(score, generator, batch)


def minicons(name: str, device: str, dtype: str) -> Settings:
    from minicons.scorer import IncrementalLMScorer

    scorer = IncrementalLMScorer(name, device, dtype=dtype)
    needs_bos = not adds_bos(scorer.tokenizer)

    def score(batch: int, pairs: Pairs) -> list[float]:
        logps = []
        for start in range(0, len(pairs), batch):
            primes, targets = map(list, zip(*pairs[start : start + batch], strict=True))
            logps += scorer.conditional_score(
                primes, targets, bos_token=needs_bos, reduction=summed
            )
        return logps

    for batch in batch_sizes(device):
        yield f"batch {batch}", partial(score, batch)


def summed(token_logps: torch.Tensor) -> float:
    return token_logps.sum().item()


def lm_evaluation_harness(name: str, device: str, dtype: str) -> Settings:
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    network = AutoModelForCausalLM.from_pretrained(name, dtype=dtype, device_map=device)
    tokenizer = AutoTokenizer.from_pretrained(name)

    start = "" if adds_bos(tokenizer) else tokenizer.bos_token

    def score(model: HFLM, pairs: Pairs) -> list[float]:
        texts = [(start + prime, f" {target}") for prime, target in pairs]
        requests = [Instance("loglikelihood", {}, text, index) for index, text in enumerate(texts)]
        return [logp for logp, _ in model.loglikelihood(requests, disable_tqdm=True)]

    for batch in batch_sizes(device):
        model = HFLM(network, tokenizer=tokenizer, batch_size=batch, add_bos_token=not start)
        yield f"batch {batch}", partial(score, model)


PEERS = {
    "CTranslate2": ctranslate2,
    "minicons": minicons,
    "lm-evaluation-harness": lm_evaluation_harness,
}
