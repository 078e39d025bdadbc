"""run.json: how a job was made, and how it ended."""

import json
import logging
import platform
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from ife.records import RUN_FORMAT_VERSION, Diverged, UserError

log = logging.getLogger(__name__)

_RESULTS = (
    "trials.parquet",
    "trials.csv",
    "groups.csv",
    "fits.csv",
    "regression.csv",
    "primes.csv",
    "tokens.parquet",
    "words.parquet",
    "regions.parquet",
    "region_effects.csv",
    "probes.csv",
    "vector_map.csv",
    "figures",
    "report.html",
    "run.json",
)
_LIBRARIES = (
    "ife",
    "torch",
    "transformers",
    "tokenizers",
    "peft",
    "accelerate",
    "pandas",
    "scipy",
    "statsmodels",
)


class RunRecord:
    def __init__(self, folder: Path, config: Mapping[str, Any]) -> None:
        self._path = folder / "run.json"
        self.content: dict[str, Any] = {
            "format_version": RUN_FORMAT_VERSION,
            "status": "running",
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "config": dict(config),
            "versions": {"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
            "timings": {},
        }

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.content["timings"][stage] = round(time.perf_counter() - start, 3)

    def split_timing(self, whole: str, part: str, seconds: float) -> None:
        timings = self.content["timings"]
        timings[part], timings[whole] = round(seconds, 3), round(timings[whole] - seconds, 3)

    def save(self, **news: Any) -> None:
        self.content.update(news)
        unfinished = self._path.with_suffix(".json.part")
        unfinished.write_text(json.dumps(self.content, indent=2) + "\n")
        unfinished.replace(self._path)


@contextmanager
def recording(folder: Path, config: Mapping[str, Any]) -> Iterator[RunRecord]:
    folder.mkdir(parents=True, exist_ok=True)
    _set_aside_earlier_results(folder)
    record = RunRecord(folder, config)
    record.save()
    try:
        with record.timing("total"):
            yield record
    except BaseException as error:
        if record.content["status"] == "finished":
            raise
        is_explained = isinstance(error, UserError)
        with suppress(OSError):  # a full disk must not hide the first error
            record.save(
                status="failed",
                error=str(error) if is_explained else repr(error),
                diverged=isinstance(error, Diverged),
            )
        raise
    record.save(status="finished")


def _set_aside_earlier_results(folder: Path) -> None:
    """In a folder that is used twice, nothing is lost and no two runs' files mix."""
    present = [folder / name for name in _RESULTS if (folder / name).exists()]
    if all(path.name == "run.json" for path in present):
        return
    aside = Path(mkdtemp(prefix="earlier-", dir=folder))
    for path in present:
        path.rename(aside / path.name)
    log.info("Moved the earlier %s to %s", ", ".join(path.name for path in present), aside)
