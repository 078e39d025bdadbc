"""All the stored scores that have one key: a folder of Parquet pieces.

A piece is written once, appears by a rename, and is named by its content's hash. So writers need
no lock, which shared file systems often lack, and a reader knows a damaged piece.
"""

import hashlib
import json
import logging
import os
import time
import uuid
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ife.records import UserError
from ife.store.rows import SCHEMA

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
KEY_FILE = "key.json"

_HASH_LENGTH = 32
_SECONDS_BETWEEN_PIECES = 5


def hash_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_HASH_LENGTH]


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f"{uuid.uuid4().hex}.part")
    try:
        with unfinished.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def pieces_in(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"{'[0-9a-f]' * _HASH_LENGTH}.parquet"))


class ScoreCache:
    def __init__(self, folder: Path | None, about: Mapping[str, Any]) -> None:
        """With no folder it keeps nothing. `about` is for people who look into the store."""
        self._folder = folder
        self._about = json.dumps({"format_version": FORMAT_VERSION, **about}, indent=2, default=str)
        self._waiting: list[pa.Table] = []
        self._last_write = time.monotonic()
        self._is_labelled = False

    def read(self, column: str, wanted: Collection[str]) -> pa.Table:
        """The rows whose `column` holds one of the `wanted` texts."""
        tables, values = [SCHEMA.empty_table()], pa.array(list(wanted), pa.large_string())
        for path in pieces_in(self._folder) if self._folder else []:
            try:
                content = path.read_bytes()
            except OSError as error:
                log.warning("Cannot read %s (%s). Scoring it again.", path, error.strerror)
                continue
            if hash_of(content) == path.stem:
                tables.append(pq.ParquetFile(pa.BufferReader(content)).read().cast(SCHEMA))
            else:
                log.warning("%s is damaged. Scoring it again.", path)
                with suppress(OSError):
                    path.rename(path.with_suffix(".damaged"))
        rows = pa.concat_tables(tables)
        return rows.filter(pc.is_in(rows[column], values))

    def add(self, rows: pa.Table) -> None:
        self._waiting.append(rows)

    def save_if_due(self) -> None:
        if time.monotonic() - self._last_write >= _SECONDS_BETWEEN_PIECES:
            self.save()

    def save(self) -> None:
        self._last_write = time.monotonic()
        waiting, self._waiting = self._waiting, []
        if not self._folder or not waiting:
            return
        rows = pa.concat_tables(waiting).replace_schema_metadata({"ife": self._about})
        sink = pa.BufferOutputStream()
        pq.write_table(rows.combine_chunks(), sink, compression="zstd")
        content = sink.getvalue().to_pybytes()
        try:
            if not self._is_labelled:
                write_atomically(self._folder / KEY_FILE, self._about.encode())
                self._is_labelled = True
            write_atomically(self._folder / f"{hash_of(content)}.parquet", content)
        except OSError as error:
            raise UserError(
                f"Cannot write to the store at {self._folder.parents[1]}: {error.strerror}. Make "
                "room or change store.dir; the same command then goes on from what is stored."
            ) from error
