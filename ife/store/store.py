"""The store's settings, and how a key leads to its scores."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from ife.records import Unit, UserError
from ife.store.cache import FORMAT_VERSION, ScoreCache, hash_of, write_atomically

_METHOD = 1
"""In every key. Raise it when a correction to ife changes what a key's scores should be."""


class Store(BaseModel, extra="forbid", frozen=True):
    dir: Path | None = Field(strict=False)

    @property
    def root(self) -> Path | None:
        return self.dir and self.dir.expanduser() / f"v{FORMAT_VERSION}"

    def prepare(self) -> None:
        """A folder that cannot be made is named now, before any model loads."""
        if not self.root or self.root.is_dir():
            return
        try:
            write_atomically(self.root / ".gitignore", b"*\n")
        except OSError as error:
            raise UserError(
                f"Cannot make the store at {self.dir}: {error.strerror}. Change store.dir."
            ) from error

    def cache(
        self, name: str, model: Mapping[str, Any], mode: Mapping[str, Any], units: Sequence[Unit]
    ) -> ScoreCache:
        """`model` and `mode` make the key. `name` is the model's, and only a label."""
        key = {"method": _METHOD, "model": model, "mode": mode}
        return ScoreCache(
            self.root and self.root / _name_for(key), {"name": name, "key": key}, units
        )

    def recall(self, subject: Any) -> Any:
        if path := self._note_file(subject):
            with suppress(OSError, ValueError, KeyError, TypeError):
                note = json.loads(path.read_bytes())
                return note["fact"] if note["check"] == _name_for(note["fact"]) else None
        return None

    def note(self, subject: Any, fact: Any) -> None:
        if path := self._note_file(subject):
            with suppress(OSError):
                write_atomically(path, _note_of(fact))

    def settle(self, subject: Any, fact: Any) -> Any:
        if path := self._note_file(subject):
            with suppress(OSError):
                path.parent.mkdir(exist_ok=True)
                with path.open("xb", buffering=0) as file:
                    file.write(_note_of(fact))
        if (standing := self.recall(subject)) is None:  # it is damaged
            self.note(subject, fact)
        return fact if standing is None else standing

    def _note_file(self, subject: Any) -> Path | None:
        return self.root and self.root / "notes" / _name_for(subject)


def _note_of(fact: Any) -> bytes:
    return json.dumps({"fact": fact, "check": _name_for(fact)}).encode()


def bytes_in(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(OSError):  # another job may be renaming it
            total += path.stat().st_size if path.is_file() else 0
    return total


def _name_for(value: Any) -> str:
    return hash_of(json.dumps(value, sort_keys=True, default=repr).encode())
