"""Fine-tuning as one would write it by hand: peft, a torch optimizer, restore, and minicons."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.concat_peers import Pairs, Settings, adds_bos, batch_sizes, summed


def plain_loop(name: str, device: str, dtype: str, record: dict) -> Settings:
    """Trains as the run with this run.json did."""
    from minicons.scorer import IncrementalLMScorer

    mode = record["config"]["mode"]
    network = AutoModelForCausalLM.from_pretrained(name, dtype=dtype, device_map=device)
    tokenizer = AutoTokenizer.from_pretrained(name)
    scorer = IncrementalLMScorer(network, device, tokenizer=tokenizer)
    needs_bos = not adds_bos(tokenizer)
    if mode["update"] == "lora":
        torch.manual_seed(mode["seed"])
        config = LoraConfig(
            r=mode["lora_rank"], lora_alpha=mode["lora_alpha"], target_modules="all-linear"
        )
        network = get_peft_model(network, config)
    network.eval()
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    originals = [weight.detach().clone() for weight in weights]

    def train(prime: str) -> None:
        ids = [tokenizer.bos_token_id, *tokenizer.encode(prime, add_special_tokens=False)]
        tokens = torch.tensor([ids], device=device)
        optimizer = torch.optim.Adam(weights, lr=record["mode"]["lr"])
        for _ in range(mode["steps"]):
            network(input_ids=tokens, labels=tokens).loss.backward()
            optimizer.step()
            optimizer.zero_grad()

    @torch.no_grad()
    def score_and_restore(targets: Sequence[str], batch: int) -> list[float]:
        logps = []
        for start in range(0, len(targets), batch):
            chunk = targets[start : start + batch]
            logps += scorer.sequence_score(chunk, bos_token=needs_bos, reduction=summed)
        for weight, original in zip(weights, originals, strict=True):
            weight.copy_(original)
        return logps

    def score(batch: int, pairs: Pairs) -> list[float]:
        logps = []
        for prime, own in groupby(pairs, key=lambda pair: pair[0]):
            train(prime)
            logps += score_and_restore([target for _, target in own], batch)
        return logps

    for batch in batch_sizes(device):
        yield f"batch {batch}", partial(score, batch)
