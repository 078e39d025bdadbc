"""ife's settings with the defaults of conf/, read without Hydra."""

import pkgutil
from pathlib import Path
from random import Random
from typing import Any

import yaml

from ife.records import Corpus, Item

_CONF = Path(__file__).parents[1] / "conf"


def settings(choice: str, **changes: Any) -> Any:
    """`choice` is a file that stands alone, such as "mode/finetune"."""
    values = yaml.safe_load((_CONF / f"{choice}.yaml").read_text(encoding="utf-8"))
    if "seed" in values:
        values["seed"] = 0
    if "optimizer" in values:
        values["optimizer"] = settings("optimizer/adam")
    return pkgutil.resolve_name(values.pop("_target_"))(**values | changes)


def with_share_of_primes(corpus: Corpus, share: float) -> list[Item]:
    """Each prime that is kept has all its targets."""
    primes = list(dict.fromkeys(item.prime for item in corpus.items))
    kept = set(Random(0).sample(primes, max(1, round(share * len(primes)))))
    return [item for item in corpus.items if item.prime in kept]
