"""A run folder: run.json, and the files that it lists. Nothing else in the folder is touched."""

import json
import logging
import os
import platform
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, Self

import pandas as pd

from ife.records import Diverged, UserError, gist
from ife.runs.files import LOGS, RECORD, RESULTS, read_table, write_table
from ife.runs.migration import FORMAT_VERSION, migrate, older_table

log = logging.getLogger(__name__)

_LIBRARIES = "ife torch transformers tokenizers peft accelerate pandas scipy"


@dataclass(frozen=True)
class RunFolder:
    path: Path
    record: dict[str, Any]
    """The content of run.json."""

    @classmethod
    def open(cls, path: Path) -> Self:
        """A folder of any release, as this one would have written it."""
        try:
            record = json.loads((path / RECORD).read_bytes())
            if record["format_version"] > FORMAT_VERSION:
                raise UserError(f"A later version of ife wrote {path}. Upgrade ife.")
            return cls(path, migrate(record, path))
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise UserError(f"{path} has no readable {RECORD}: {gist(error)}.") from error

    def file(self, name: str) -> Path:
        """The place for a file that is about to be written. From now on it is the job's."""
        if name not in self.record["files"]:
            _refuse_to_replace(self.path, [name])
            self.save(files=[*self.record["files"], name])
        (self.path / name).parent.mkdir(exist_ok=True)
        return self.path / name

    def write(self, name: str, table: pd.DataFrame) -> None:
        write_table(table, self.file(name))

    def read(self, name: str, columns: list[str] | None = None) -> pd.DataFrame:
        try:
            self.require_whole([name])
            return read_table(self.path / name, columns)
        except (OSError, ValueError, LookupError) as error:
            raise UserError(f"{self.path / name} is damaged or missing: {gist(error)}.") from error

    def read_if_any(self, name: str) -> pd.DataFrame | None:
        """A folder may lack some tables, or have been passed on without them."""
        if name in self.record["files"] and (self.path / name).exists():
            return self.read(name)
        return older_table(name, self.record, self.read)

    def require_whole(self, names: Iterable[str]) -> None:
        """A table that is cut off between two rows would read as a smaller one."""
        for name in names:
            path, size = self.path / name, self.record["sizes"].get(name, 0)
            if path.exists() and path.stat().st_size < size:
                raise UserError(f"{path} is cut short. Copy it again, or repeat the job.")

    def save(self, **sections: Any) -> None:
        self.record.update(sections)
        unfinished = self.path / f".{uuid.uuid4().hex}.part"
        try:
            unfinished.write_text(json.dumps(self.record, indent=2) + "\n")
            unfinished.replace(self.path / RECORD)
        finally:
            unfinished.unlink(missing_ok=True)

    def finish(self) -> None:
        tables = [name for name in self.record["files"] if name.endswith((".csv", ".parquet"))]
        self.save(status="finished", sizes={n: (self.path / n).stat().st_size for n in tables})

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.record["timings"][stage] = round(time.perf_counter() - start, 3)


@contextmanager
def recording(path: Path, config: Mapping[str, Any], inputs: Iterable[Path]) -> Iterator[RunFolder]:
    """Starts a run in the folder, and notes how it ends. `inputs` must stay where they are."""
    kept = _set_aside_earlier_run(path, inputs)
    path.mkdir(parents=True, exist_ok=True)
    run = RunFolder(path, {"format_version": FORMAT_VERSION, "status": "running"})
    run.save(
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        config=dict(config),
        versions={"python": platform.python_version()}
        | {n: version(n) for n in _LIBRARIES.split()},
        timings={},
        files=kept or [RECORD],
        sizes={},
    )
    try:
        with run.timing("total"):
            yield run
    except BaseException as error:
        if run.record["status"] != "finished":
            words = str(error) if isinstance(error, UserError) else repr(error)
            with suppress(OSError):  # a full disk must not hide the first error
                run.save(status="failed", error=words, diverged=isinstance(error, Diverged))
        raise
    run.save()


def find_run_folders(tops: Sequence[Path]) -> list[Path]:
    """At any depth. A run's superseded results count only if they are named."""
    found = []
    for top in tops:
        if not top.is_dir():
            raise UserError(f"{top} is not a folder that can be read. Check the path.")
        for folder, inner, files in os.walk(top):
            skipped = (".", "wandb", "earlier-") if RECORD in files else (".",)
            inner[:] = [name for name in inner if not name.startswith(skipped)]
            inner.sort(key=lambda name: name.zfill(12) if name.isdigit() else name)
            if RECORD in files:
                found.append(Path(folder).resolve())
    if not found:
        names = " or ".join(map(str, tops))
        raise UserError(f"There is no run in {names}. Name a folder such as outputs or multirun.")
    return list(dict.fromkeys(found))


def _set_aside_earlier_run(path: Path, inputs: Iterable[Path]) -> list[str]:
    """So nothing is lost, and no two runs' files mix. Returns the files that the new run keeps."""
    earlier: list[str] = []
    with suppress(UserError):  # if there is a run.json, it is someone else's
        listed = RunFolder.open(path).record["files"]
        earlier = [n for n in listed if (path / n).is_file() and _is_within(n)]
    _refuse_to_replace(path, [name for name in (*LOGS, *RESULTS) if name not in earlier])
    moved = {(path / name).resolve() for name in earlier}
    if needed := moved & {each.expanduser().resolve() for each in inputs}:
        raise UserError(
            f"{min(needed)} is both read by this job and replaced by it. Choose another folder for "
            "the results."
        )
    if set(earlier) <= set(LOGS):  # that run got nowhere, or was pre-empted
        return earlier
    aside = Path(mkdtemp(prefix="earlier-", dir=path))
    for name in sorted(earlier, key=RECORD.__eq__):  # last, in case this is interrupted
        (aside / name).parent.mkdir(exist_ok=True)
        (path / name).rename(aside / name)
    log.info("Moved the earlier run's files to %s", aside)
    return []


def _is_within(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def _refuse_to_replace(path: Path, names: Iterable[str]) -> None:
    for name in names:
        place = (path / name).parent if (path / name).parent.is_file() else path / name
        if os.path.lexists(place):
            raise UserError(
                f"{place} is not from a run of ife, and a result would replace it. Move it, or "
                "choose another folder for the results."
            )
