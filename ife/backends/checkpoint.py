"""Finds a checkpoint, and tells it apart from every other."""

import hashlib
import time
from pathlib import Path

from huggingface_hub import hf_hub_download

from ife.records import Notes, UserError

_CLOCK_GRAIN_NS = 2 * 10**9


def locate(name: str, revision: str | None) -> tuple[str, str | None]:
    """A folder, or a hub id with the commit that its revision names now."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        config = hf_hub_download(name, "config.json", revision=revision)
        return name, Path(config).parent.name  # the cache names its folders by commit
    if revision:
        raise UserError(f"{name} is a folder and has no revisions. Unset model.revision.")
    return str(folder), None


def file_stamps(folder: Path) -> dict[str, list[int]]:
    """Any write changes a file's stamp: a copy can keep the modification time, but not ctime."""
    files = sorted(p for p in folder.iterdir() if p.is_file() and not p.name.startswith("."))
    stats = {path.name: path.stat() for path in files}
    return {name: [s.st_size, s.st_ino, s.st_mtime_ns, s.st_ctime_ns] for name, s in stats.items()}


def content_hash(folder: Path, stamps: dict[str, list[int]], notes: Notes) -> str:
    """Of the weights, config and tokenizer. Unchanged files are not read a second time."""
    subject = [str(folder.resolve()), stamps]
    if known := notes.recall(subject):
        return str(known)
    settled = time.time_ns() - _CLOCK_GRAIN_NS
    whole = hashlib.sha256()
    for name in stamps:
        with (folder / name).open("rb") as file:
            whole.update(name.encode(errors="replace"))
            whole.update(hashlib.file_digest(file, "sha256").digest())
    if all(stamp[-1] < settled for stamp in stamps.values()):  # or a write could hide in the tick
        notes.note(subject, whole.hexdigest())
    return whole.hexdigest()
