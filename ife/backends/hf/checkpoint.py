"""Finds a checkpoint, and tells it apart from every other."""

import hashlib
import platform
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeAlias

from huggingface_hub import hf_hub_download

from ife.records import Notes, UserError

_CLOCK_GRAIN_NS = 2 * 10**9
_WEIGHTS = (".safetensors", ".bin")

Stamps: TypeAlias = dict[str, list[int]]


def locate(name: str, revision: str | None) -> tuple[str, str | None]:
    """A folder, or a hub id with the commit that its revision names now."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        config = hf_hub_download(name, "config.json", revision=revision)
        return name, Path(config).parent.name  # the cache names its folders by commit
    if revision:
        raise UserError(f"{name} is a folder and has no revisions. Unset model.revision.")
    return str(folder), None


@dataclass(frozen=True)
class FolderContent:
    """What a folder of weights, config and tokenizer held when a job began."""

    folder: Path
    digest: str
    host: str
    stamps: Stamps

    @classmethod
    def of(cls, folder: Path, notes: Notes) -> Self:
        """Unchanged files are not read a second time."""
        stamps = _stamps(folder)
        subject = [str(folder.resolve()), stamps]
        if not (digest := notes.recall(subject)):
            settled = time.time_ns() - _CLOCK_GRAIN_NS  # a later write could hide in the same tick
            digest = _digest(folder, stamps)
            if all(stamp[-1] < settled for stamp in stamps.values()):
                notes.note(subject, digest)
        return cls(folder, digest, platform.node(), stamps)

    def guard(self) -> Callable[[], None]:
        """Refuses a folder that now holds something else, and gives a check that it stays so.

        Loaded weights may be mapped from their files, and then change with them.
        """
        stamps = _stamps(self.folder)
        is_same = self.host == platform.node() and stamps == self.stamps
        if not is_same and _digest(self.folder, stamps) != self.digest:
            raise UserError(
                f"{self.folder} has changed since the job began, or is another model on "
                f"{platform.node()}. Use one copy that is at rest."
            )
        weights = {name: stamp for name, stamp in stamps.items() if name.endswith(_WEIGHTS)}

        def require_unchanged() -> None:
            now = _stamps(self.folder) if self.folder.is_dir() else {}
            if any(now.get(name) != stamp for name, stamp in weights.items()):
                raise UserError(
                    f"{self.folder} changed during the job. Use a copy that is at rest."
                )

        return require_unchanged


def _stamps(folder: Path) -> Stamps:
    """Any write changes a file's stamp: a copy can keep the modification time, but not ctime."""
    files = sorted(p for p in folder.iterdir() if p.is_file() and not p.name.startswith("."))
    stats = {path.name: path.stat() for path in files}
    return {name: [s.st_size, s.st_ino, s.st_mtime_ns, s.st_ctime_ns] for name, s in stats.items()}


def _digest(folder: Path, stamps: Stamps) -> str:
    whole = hashlib.sha256()
    for name in stamps:
        with (folder / name).open("rb") as file:
            whole.update(name.encode(errors="replace"))
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()
