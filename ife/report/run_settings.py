"""A run's settings as flat keys that mean the same in every run, and labels made of them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any, TypeAlias

Settings: TypeAlias = dict[str, Any]

_REPEATED = ("mode.optimizer.", "optimizer.default_lr.", "wandb.", "store.")
_NAMES = ("model.name", "mode.name", "corpus.name", "study.name", "optimizer.name")
_EARLIER = {
    "corpus.primes_in_a_row": 1,
    "corpus.fillers": 0,
    "corpus.shared": None,
    "corpus.neutral": False,
}
_MEASURED = ("model.dtype", "model.commit", "model.parameters", "corpus.hash")
_INCIDENTAL = {
    *("model.device", "model.device_map", "model.max_memory", "model.offload_dir", "model.scorer"),
    *("model.batch_nodes", "model.cpu_kernels", "model.batch_size", "model.concurrency"),
    *("model.max_retries", "model.timeout", "model.token_limit", "model.key_variable"),
    *(
        "corpus.template",
        "model.id",
        "model.commit",
        "model.parameters",
        "corpus.hash",
        "corpus.path",
    ),
    *("corpus.alternation", "corpus.task", "corpus.pronoun_slot", "mode.primes_per_pass"),
}
"""They leave the scores alone or follow from a name, so a label has them only to break a tie."""


def settings_of(record: Mapping[str, Any]) -> Settings:
    """From the content of run.json. Where the job got that far, values are as they took effect."""
    given = dict(_flattened(record["config"]))
    if "mode.optimizer" not in given and "mode.optimizer.algorithm" not in given:
        given = {key: value for key, value in given.items() if not key.startswith("optimizer.")}
    model, corpus = record.get("model", {}), record.get("corpus", {})
    names = {
        "model.name": PurePath(str(given.get("model.name"))).name,
        "mode.name": str(given.pop("mode._target_", "")).rpartition(".")[2].lower(),
        "study.name": str(given.pop("study._target_", "priming")).rpartition(".")[2].lower(),
        "corpus.name": _corpus_name(given),
        "optimizer.name": str(given.pop("optimizer.algorithm", "")).rpartition(".")[2].lower(),
    }
    dtype, lr = given.pop("model.dtype", "auto"), given.pop("optimizer.lr", None)
    layer = given.pop("mode.layer", None)
    found = {
        "model.id": given.pop("model.name", None),
        "model.commit": model.get("revision"),
        "model.parameters": model.get("parameters"),
        "model.dtype": model.get("dtype", None if dtype == "auto" else dtype),
        "optimizer.lr": record.get("mode", {}).get("lr", lr),
        "mode.layer": record.get("mode", {}).get("layer", layer),
        "corpus.hash": corpus.get("hash", "")[:12],
    }
    kept = {
        key: value
        for key, value in given.items()
        if not key.endswith("._target_")
        and not key.startswith(_REPEATED)
        and not (key.endswith(".seed") and value == given.get("seed"))
        and not str(value).startswith("${")  # unresolved, in a job that failed at once
    }
    known = {key: value for key, value in (names | found).items() if value not in (None, "")}
    # What an earlier version could not set, it did as the default does.
    return known | (_EARLIER if "corpus.alternation" in kept else {}) | kept


def mode_name(run: Settings) -> str:
    update = f" ({run['mode.update']})" if "mode.update" in run else ""
    return f"{run.get('mode.name')}{update}"


def title_of(record: Mapping[str, Any]) -> str:
    run = settings_of(record)
    study = {"priming": mode_name(run), "vectormap": "vector map"}.get(
        run["study.name"], run["study.name"]
    )
    corpus = run["corpus.name"] if "corpus.path" in run else f"{run['corpus.name']} corpus"
    return f"{run['model.name']}, {study}, {corpus}"


def differing_keys(runs: Sequence[Settings]) -> list[str]:
    """A key that only some runs have counts if those runs disagree, or if it alone parts two."""
    keys = list(dict.fromkeys([*_NAMES, *(key for run in runs for key in run)]))
    chosen = [key for key in keys if key not in _INCIDENTAL and _varies(key, runs, among_all=False)]
    for key in sorted(keys, key=lambda key: (key in _MEASURED, key in _INCIDENTAL)):
        alike = defaultdict(list)
        for run in runs:
            alike[tuple(repr(run.get(each)) for each in chosen)].append(run)
        if any(_varies(key, group, among_all=key not in _MEASURED) for group in alike.values()):
            chosen.append(key)
    return chosen


def label(run: Settings, keys: Sequence[str]) -> str:
    parts = [
        shown(run[key]) if key in _NAMES else f"{key.rpartition('.')[2]}={shown(run[key])}"
        for key in keys
        if run.get(key) is not None
    ]
    return ", ".join(parts or (run[key] for key in _NAMES[:3] if key in run))


def shown(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else "null" if value is None else str(value)


def _varies(key: str, runs: Sequence[Settings], among_all: bool) -> bool:
    if among_all:  # a key that an older version lacks is as good as one that is switched off
        return len({shown(run.get(key) or None) for run in runs}) > 1
    return len({shown(run[key]) for run in runs if key in run}) > 1


def _flattened(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, dict) and key != "max_memory":
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", str(value) if isinstance(value, list | dict) else value


def _corpus_name(given: Settings) -> str:
    if given.get("corpus.alternation") == "dative":
        slot = given.get("corpus.pronoun_slot")
        return {"recipient": "pronoun", None: "nopronoun"}.get(slot, f"pronoun {slot}")
    source = given.get("corpus.alternation") or given.get("corpus.task") or given.get("corpus.path")
    return PurePath(str(source or str(given.get("corpus._target_")).rpartition(".")[2])).name
