"""Finds a model's files, in a folder or on the hub, and tells them apart from all others."""

import hashlib
import json
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from huggingface_hub import (
    errors,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from tqdm import tqdm

from ife.records import Notes, UserError

log = logging.getLogger(__name__)

CONFIG, ADAPTER_CONFIG = "config.json", "adapter_config.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
# Each in the order in which transformers and peft look for them.
ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
_WEIGHTS = [
    n + end for n in ("model.safetensors", "pytorch_model.bin") for end in ("", ".index.json")
]
_LARGE = (
    ".safetensors",
    ".bin",
    ".pt",
    ".pth",
    ".ckpt",
    ".h5",
    ".msgpack",
    ".ot",
    ".onnx",
    ".gguf",
)
_CLOCK_GRAIN_NS = 2 * 10**9
_SECONDS_TO_WAIT = {"cached": 3, "new": 30}  # for the hub

type Stamps = tuple[tuple[str, tuple[int, ...]], ...]


@dataclass(frozen=True)
class Checkpoint:
    """A model's files, or an adapter's."""

    source: str
    """A hub id or a folder."""
    folder: Path
    commit: str | None = None
    is_local: bool = True
    """Whether it is read with no network."""
    digest: str | None = None
    stamps: Stamps = ()
    """Of the files in `digest`, when it was taken."""

    @classmethod
    def find(cls, name: str, revision: str | None) -> Self:
        """A folder, or the commit that a hub model's revision names now."""
        folder = Path(name).expanduser()
        with suppress(FileNotFoundError, NotADirectoryError):
            folder.stat()  # or a folder that may not be read would be looked for on the hub
        if folder.is_dir():
            if revision:
                raise UserError(f"{name} is a folder and has no revisions. Unset model.revision.")
            return cls(str(folder), folder)
        found = (
            try_to_load_from_cache(name, n, revision=revision) for n in (CONFIG, ADAPTER_CONFIG)
        )
        # The cache names its folders by commit.
        cached = next((Path(path).parent for path in found if isinstance(path, str)), None)
        has_weights = cached is not None and _has_weights(cached)
        is_whole = cached is not None and has_weights and _has_its_tokenizer(name, cached)
        if cached and is_whole and revision == cached.name:
            return cls(name, cached, cached.name)
        url, commit = hf_hub_url(name, CONFIG, revision=revision), None
        try:
            seconds = _SECONDS_TO_WAIT["cached" if has_weights else "new"]
            commit = get_hf_file_metadata(url, timeout=seconds).commit_hash
        except errors.HfHubHTTPError as error:  # with no cache, the download will name the cause
            if cached and has_weights and (status := error.response.status_code) != 404:
                log.info("The hub answers with %d, so %s is read from its cache.", status, name)
                return cls(name, cached, cached.name)
        except Exception as error:  # the hub's client has changed its HTTP library twice
            if not cached:
                raise errors.LocalEntryNotFoundError(name) from error
            log.info("The hub cannot be reached, so %s is read from its cache.", name)
            return cls(name, cached, cached.name)
        if cached and is_whole and commit == cached.name:
            return cls(name, cached, commit)
        try:
            config = Path(hf_hub_download(name, CONFIG, revision=revision))
        except errors.EntryNotFoundError:
            config = Path(hf_hub_download(name, ADAPTER_CONFIG, revision=revision))
        is_local = is_whole and config.parent == cached
        return cls(name, config.parent, config.parent.name, is_local)

    @property
    def options(self) -> dict[str, Any]:
        """For `from_pretrained`."""
        return {
            "revision": self.commit,
            "local_files_only": self.is_local,
            "trust_remote_code": False,
        }

    @property
    def identity(self) -> str:
        return f"{self.source}@{self.commit}" if self.commit else f"sha256:{self.digest}"

    @property
    def holds_a_model(self) -> bool:
        """Some trainers save the base's config beside an adapter, without its weights."""
        return self.has(CONFIG) and bool(_weight_files(self.folder).difference(ADAPTER_WEIGHTS))

    def has(self, name: str) -> bool:
        """If so, the file is in `folder` afterwards."""
        if not self.is_local:
            try:
                with suppress(errors.RemoteEntryNotFoundError, errors.GatedRepoError):
                    hf_hub_download(self.source, name, revision=self.commit)
            except errors.LocalEntryNotFoundError as error:
                if not (is_bare_404(error) and self._is_served()):
                    raise
        return (self.folder / name).is_file()

    def _is_served(self) -> bool:
        """A mirror that lacks the whole model says nothing about which files it has."""
        config = CONFIG if (self.folder / CONFIG).is_file() else ADAPTER_CONFIG
        with suppress(errors.HfHubHTTPError):
            get_hf_file_metadata(hf_hub_url(self.source, config, revision=self.commit))
            return True
        return False

    def hashed(self, notes: Notes) -> Self:
        """Unchanged files are not read a second time."""
        if self.commit:
            return self
        stamps, place = _stamps(self.folder, _files_read(self.folder)), str(self.folder.resolve())
        # A store may know the folder by all the files at its top, unread weights included.
        at_top = _stamps(self.folder, _files_at_top(self.folder))
        for known in [at_top] * (set(stamps) < set(at_top)) + [stamps]:
            if digest := notes.recall([place, dict(known)]):
                return replace(self, digest=digest, stamps=known)
        digest = _digest(self.folder, stamps)
        if _is_at_rest(stamps):
            notes.note([place, dict(stamps)], digest)
        return replace(self, digest=digest, stamps=stamps)

    def found_again(self) -> Self:
        """The same files, for a process that may run later or on another machine."""
        if self.commit:
            return self.find(self.source, self.commit)
        stamps = _stamps(self.folder, {*dict(self.stamps), *_files_read(self.folder)})
        if self.digest and stamps != self.stamps and _digest(self.folder, stamps) != self.digest:
            raise UserError(
                f"{self.source} has changed since the job began, or is another model on one of "
                "the machines. Use one copy that is at rest."
            )
        return replace(self, stamps=stamps)

    def require_unchanged(self) -> None:
        """Loaded weights may be mapped from their files, and then change with them."""
        weights = tuple(each for each in self.stamps if each[0].endswith(_LARGE))
        if _stamps(self.folder, set(dict(weights))) != weights:
            raise UserError(f"{self.source} changed during the job. Use a copy that is at rest.")


def is_bare_404(error: BaseException) -> bool:
    """A mirror's 404 may lack the hub's error code, and the client then reports an outage."""
    return (
        isinstance(error, errors.LocalEntryNotFoundError)
        and isinstance(error.__cause__, errors.HfHubHTTPError)
        and error.__cause__.response.status_code == 404
    )


def read_json(path: Path) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(path.read_bytes()) if path.is_file() else {}
    return content


def _weight_files(folder: Path) -> set[str]:
    """Those that are read, of a model and of an adapter."""
    named = read_json(folder / CONFIG).get("transformers_weights")
    files = set()
    for choices in ([named] if named else _WEIGHTS, ADAPTER_WEIGHTS):
        if name := next((name for name in choices if (folder / name).is_file()), None):
            index = read_json(folder / name) if name.endswith(".json") else {}
            files |= {name, *index.get("weight_map", {}).values()}
    return files


def _has_weights(folder: Path) -> bool:
    weights = _weight_files(folder)
    return bool(weights) and all((folder / name).is_file() for name in weights)


def _has_its_tokenizer(name: str, folder: Path) -> bool:
    """Whether the cache has what the hub has of one. peft fetches an adapter without it."""
    config = try_to_load_from_cache(name, TOKENIZER_CONFIG, revision=folder.name)
    if config is None:  # it has never been asked for
        return False
    is_bare_adapter = not isinstance(config, str) and (folder / ADAPTER_CONFIG).is_file()
    vocabularies = "tokenizer.json", "tokenizer.model", "vocab.json", "vocab.txt"
    return is_bare_adapter or any((folder / each).is_file() for each in vocabularies)


def _files_at_top(folder: Path) -> set[str]:
    return {path.name for path in folder.glob("[!.]*") if path.is_file()}


def _files_read(folder: Path) -> set[str]:
    """Each tokenizer names its files in its own way, so every small file at the top counts."""
    small = {n for n in _files_at_top(folder) if not n.endswith(_LARGE) or n == "training_args.bin"}
    templates = folder.glob("additional_chat_templates/*.jinja")
    return small.union(
        _weight_files(folder),
        (path.relative_to(folder).as_posix() for path in templates),
        read_json(folder / CONFIG).get("configuration_files", ()),
        read_json(folder / TOKENIZER_CONFIG).get("fast_tokenizer_files", ()),
    )


def _stamps(folder: Path, names: set[str]) -> Stamps:
    """Any write changes a file's stamp: a copy can keep the modification time, but not ctime."""
    stats = ((name, (folder / name).stat()) for name in sorted(names) if (folder / name).is_file())
    return tuple((name, (s.st_size, s.st_ino, s.st_mtime_ns, s.st_ctime_ns)) for name, s in stats)


def _is_at_rest(stamps: Stamps) -> bool:
    """If not, a later write could hide in the same tick of the clock."""
    return all(stamp[-1] < time.time_ns() - _CLOCK_GRAIN_NS for _, stamp in stamps)


def _digest(folder: Path, stamps: Stamps) -> str:
    return (_hash_once if _is_at_rest(stamps) else _hash)(folder, stamps)


def _hash(folder: Path, stamps: Stamps) -> str:
    whole, size = hashlib.sha256(), sum(stamp[0] for _, stamp in stamps)
    if size > 1e9:
        log.info("Hashing the %.0f GB of %s, once.", size / 1e9, folder)
    with tqdm(total=size, unit="B", unit_scale=True, delay=2, disable=None) as bar:
        for name, stamp in stamps:
            with (folder / name).open("rb") as file:
                whole.update(name.encode(errors="replace"))
                whole.update(hashlib.file_digest(file, "sha256").digest())
            bar.update(stamp[0])
    return whole.hexdigest()


_hash_once: Callable[[Path, Stamps], str] = cache(_hash)
