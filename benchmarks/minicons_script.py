"""What one would write for a small file without ife. Its arguments: model, device, file, output."""

import csv
import sys
from pathlib import Path

from minicons.scorer import IncrementalLMScorer

model, device, file, output = sys.argv[1:]
scorer = IncrementalLMScorer(model, device)
needs_bos = scorer.tokenizer.encode("A")[0] != scorer.tokenizer.bos_token_id
pairs = [
    (row[f"prime_{prime}"], row[f"target_{target}"])
    for row in csv.DictReader(Path(file).read_text().splitlines())
    for prime in ("pd", "do")
    for target in ("pd", "do")
]
logps = []
for start in range(0, len(pairs), 32):
    primes, targets = map(list, zip(*pairs[start : start + 32], strict=True))
    logps += scorer.conditional_score(
        primes, targets, bos_token=needs_bos, reduction=lambda each: each.sum().item()
    )
Path(output).write_text("\n".join(map(str, logps)))
