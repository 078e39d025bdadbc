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
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ife.records import Unit, UserError
from ife.store.rows import OWN, SCHEMA

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
KEY_FILE = "key.json"

_HASH_LENGTH = 32
_PIECE = f"{'[0-9a-f]' * _HASH_LENGTH}.parquet"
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


class ScoreCache:
    """The scores of one key that a job wants: first those stored, then those that it adds."""

    def __init__(
        self, folder: Path | None, about: Mapping[str, Any], units: Sequence[Unit]
    ) -> None:
        """With no folder it stores nothing. `about` is for people who look into the store."""
        self._folder = folder
        self._about = json.dumps({"format_version": FORMAT_VERSION, **about}, indent=2, default=str)
        self._unsaved = SCHEMA.empty_table()
        self.rows = pa.concat_tables([self._unsaved, *self._read(units)])
        self._last_write = time.monotonic()
        self._is_labelled = False

    def add(self, rows: pa.Table) -> None:
        # Many small tables would lie scattered in the heap, between the model's large freed
        # tensors, and keep that memory from being used again.
        self._unsaved = pa.concat_tables([self._unsaved, rows]).combine_chunks()

    def save_if_due(self) -> None:
        if time.monotonic() - self._last_write >= _SECONDS_BETWEEN_PIECES:
            self.save()

    def save(self) -> None:
        self._last_write = time.monotonic()
        new, self._unsaved = self._unsaved, SCHEMA.empty_table()
        if len(new):
            self.rows = pa.concat_tables([self.rows, new]).combine_chunks()
            if self._folder:
                self._write(self._folder, new)

    def _read(self, units: Sequence[Unit]) -> Iterator[pa.Table]:
        """A batch of rows at a time, so that memory follows the job and not the store."""
        primes = pa.array({unit.prime for unit in units}, pa.large_string())
        targets = pa.array({OWN}.union(*(unit.targets for unit in units)), pa.large_string())

        def wanted(batch: pa.RecordBatch) -> pa.RecordBatch:
            batch = batch.filter(pc.is_in(batch["prime"], primes))
            return batch.filter(pc.is_in(batch["target"], targets)) if len(batch) else batch

        for path in sorted(self._folder.glob(_PIECE)) if self._folder else []:
            try:
                with path.open("rb") as file:
                    if not hashlib.file_digest(file, "sha256").hexdigest().startswith(path.stem):
                        log.warning("%s is damaged. Scoring it again.", path)
                        path.rename(path.with_suffix(".damaged"))
                        continue
                with pq.ParquetFile(path) as piece:
                    if any(map(len, map(wanted, piece.iter_batches(columns=["prime", "target"])))):
                        yield pa.Table.from_batches(map(wanted, piece.iter_batches())).cast(SCHEMA)
            except OSError as error:
                log.warning("Cannot read %s (%s). Scoring it again.", path, error.strerror)

    def _write(self, folder: Path, rows: pa.Table) -> None:
        sink = pa.BufferOutputStream()
        pq.write_table(rows.replace_schema_metadata({"ife": self._about}), sink, compression="zstd")
        content = sink.getvalue().to_pybytes()
        try:
            if not self._is_labelled:
                write_atomically(folder / KEY_FILE, self._about.encode())
                self._is_labelled = True
            write_atomically(folder / f"{hash_of(content)}.parquet", content)
        except OSError as error:
            raise UserError(
                f"Cannot write to the store at {folder.parents[1]}: {error.strerror}. Make "
                "room or change store.dir; the same command then goes on from what is stored."
            ) from error
