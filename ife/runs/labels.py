"""A run's settings as flat keys that mean the same in every run, and labels made of them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from hashlib import sha256
from math import isfinite
from pathlib import PurePath
from typing import Any

from ife.runs.sharing import shareable

type Settings = dict[str, Any]

_REPEATED = ("mode.optimizer.", "optimizer.default_lr.", "wandb.", "store.", "check")
_NAMES = ("model.name", "mode.name", "corpus.name", "study.name", "optimizer.name")
_MEASURED = ("model.dtype", "model.commit", "model.digest", "model.parameters", "corpus.hash")
_INCIDENTAL = {
    *("model.device", "model.device_map", "model.max_memory", "model.offload_dir", "model.scorer"),
    *("model.batch_nodes", "model.cpu_kernels", "model.batch_size", "model.concurrency"),
    *("model.max_retries", "model.timeout", "model.token_limit", "model.key_variable"),
    *("model.id", "model.commit", "model.digest", "model.parameters", "mode.primes_per_pass"),
    *("corpus.template", "corpus.hash", "corpus.path", "corpus.alternation", "corpus.task"),
    *("corpus.pronoun_slot", "corpus.design", "study.by", "study.gradient_norms"),
}
"""They leave the slopes alone or follow from a name, so a label has them only to break a tie."""
_PART_OF_A_NAME = {
    "model.digest": "model.",
    "corpus.design": "corpus.name",
    "corpus.pronoun_slot": "corpus.name",
}
"""Two folders of one name are two models, whatever else tells their runs apart. So for corpora."""
_NEVER_SILENT = ("seeds", "study.where", "study.norms")
IGNORED_BY_DESIGN = {
    "paper": ("corpus.verbs", "corpus.sets", "corpus.targets_per_set", "corpus.alone_sets"),
    "crossed": ("corpus.targets_per_verb", "corpus.primes_per_verb"),
}
_CHECKPOINT = re.compile(r"(.*?(?:step|checkpoint|ckpt|epoch|iter)s?[-_]?)(\d+).*", re.IGNORECASE)


def settings_of(record: Mapping[str, Any]) -> Settings:
    """They are fit to share. Where the job got that far, values are as they took effect."""
    given = dict(_flattened(shareable(record["config"])))
    if not any(key.startswith("mode.optimizer") for key in given):
        given = {key: value for key, value in given.items() if not key.startswith("optimizer.")}
    if "corpus.alternation" in given:
        for key in IGNORED_BY_DESIGN.get(given.setdefault("corpus.design", "paper"), ()):
            given.pop(key, None)
    model, mode = record.get("model", {}), record.get("mode", {})
    dtype, name = given.pop("model.dtype", "auto"), given.pop("model.name", "")
    weights = model.get("weights") or ""  # with an adapter, its base's and its own
    found = {
        "model.name": PurePath(str(name)).name,
        "mode.name": given.pop("mode.name", None),
        "study.name": given.pop("study.name", None),
        "corpus.name": _corpus_name(given),
        "optimizer.name": str(given.pop("optimizer.algorithm", "")).rpartition(".")[2].lower(),
        "model.id": name,
        "model.commit": model.get("revision"),
        "model.digest": sha256(weights.encode()).hexdigest()[:12] * ("sha256:" in weights),
        "model.parameters": model.get("parameters"),
        "model.dtype": model.get("dtype", None if dtype == "auto" else dtype),
        "optimizer.lr": mode.get("lr", given.pop("optimizer.lr", None)),
        "mode.layer": mode.get("layer", given.pop("mode.layer", None)),
        "corpus.hash": record.get("corpus", {}).get("hash", "")[:12],
    }
    return {key: value for key, value in found.items() if value not in (None, "")} | {
        key: value
        for key, value in given.items()
        if not key.endswith("._target_")
        and not key.startswith(_REPEATED)
        and not (key.endswith(".seed") and value == given.get("seed"))
        and not (key == "seed" and "seeds" in given)
        and not str(value).startswith("${")  # unresolved, in a job that failed at once
    }


def mode_name(run: Settings) -> str:
    update = f" ({run['mode.update']})" if "mode.update" in run else ""
    return f"{run.get('mode.name', '')}{update}"


def title_of(record: Mapping[str, Any], with_swept: bool = False) -> str:
    """In a sweep, `with_swept` adds the settings that tell this job from the others."""
    run = settings_of(record)
    study = run.get("study.name", "").replace("-", " ")
    corpus = run.get("corpus.name", "") + ("" if "corpus.path" in run else " corpus")
    parts = run.get("model.name"), mode_name(run) if study == "priming" else study, corpus
    title = ", ".join(filter(None, parts))
    named, swept = title.replace(",", " ").split(), record.get("swept", {}) if with_swept else {}
    return ", ".join([title, *(f"{k}={shown(v)}" for k, v in swept.items() if v not in named)])


def differing_keys(runs: Sequence[Settings]) -> list[str]:
    """A key that only some runs have counts if those runs disagree, or if it alone parts two."""
    keys = list(dict.fromkeys([*_NAMES, *(key for run in runs for key in run)]))
    chosen = [k for k in keys if k not in _INCIDENTAL and _varies(k, runs, k in _NEVER_SILENT)]
    for key in sorted(keys, key=lambda key: (key in _MEASURED, key in _INCIDENTAL)):
        apart = [each for each in chosen if each.startswith(_PART_OF_A_NAME.get(key, ""))]
        alike = defaultdict(list)
        for run in runs:
            alike[tuple(repr(run.get(each)) for each in apart)].append(run)
        among_all = key not in _MEASURED and not key.startswith("study.")
        if key not in chosen and any(_varies(key, group, among_all) for group in alike.values()):
            chosen.append(key)
    return chosen


def differences(one: Settings, other: Settings) -> list[str]:
    """The settings, other than the seed, that make two runs measure different things."""
    harmless = {*_INCIDENTAL, "seed"} - {"model.commit", "corpus.template", *_PART_OF_A_NAME}
    keys = [key for key in one | other if key not in harmless and not key.startswith("study.")]
    return [key for key in keys if _varies(key, [one, other], among_all=True)]


def label(run: Settings, keys: Sequence[str]) -> str:
    parts = [
        shown(run[key]) if key in _NAMES else f"{key.rpartition('.')[2]}={shown(run[key])}"
        for key in keys
        if run.get(key) is not None and (key, run[key]) != ("study.name", "priming")
    ]
    return ", ".join(parts or (run[key] for key in _NAMES[:3] if key in run))


def shown(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else "null" if value is None else str(value)


def numbers_in(values: Collection[Any]) -> dict[Any, float]:
    """Each value's number, if all are numbers or all are checkpoints such as step1000."""
    if all(type(value) in (int, float) and isfinite(value) for value in values):
        return {value: value for value in values}
    found = {value: match for value in values if (match := _CHECKPOINT.fullmatch(str(value)))}
    numbers = {value: float(match[2]) for value, match in found.items()}
    is_series = len({match[1] for match in found.values()}) == 1
    return numbers if is_series and len(set(numbers.values())) == len(values) else {}


def _varies(key: str, runs: Sequence[Settings], among_all: bool) -> bool:
    if among_all:  # a key that an older version lacks is as good as one that is switched off
        return len({shown(run.get(key) or None) for run in runs}) > 1
    return len({shown(run[key]) for run in runs if key in run}) > 1


def _flattened(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, dict) and key != "max_memory":
            yield from _flattened(value, f"{prefix}{key}.")
        elif isinstance(value, list):
            yield f"{prefix}{key}", f"[{', '.join(map(str, value))}]"
        else:
            yield f"{prefix}{key}", str(value) if isinstance(value, dict) else value


def _corpus_name(given: Settings) -> str:
    if given.get("corpus.alternation") == "dative":
        slot = given.get("corpus.pronoun_slot")
        return {"recipient": "pronoun", None: "nopronoun"}.get(slot, f"pronoun {slot}")
    source = given.get("corpus.alternation") or given.get("corpus.task") or given.get("corpus.path")
    return PurePath(str(source or str(given.get("corpus._target_")).rpartition(".")[2])).name
