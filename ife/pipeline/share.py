"""One process's share of a job's scoring."""

import gc
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ife.backends.memory import is_out_of_memory
from ife.backends.model import ModelSource
from ife.modes.mode import Measurement
from ife.records import Diverged, Need, Unit, UnitScores, UserError
from ife.store.rows import sentence_logps, to_rows


class Stage(NamedTuple):
    measurement: Measurement
    units: Sequence[Unit]


@dataclass(frozen=True)
class Loaded:
    seconds: float


@dataclass(frozen=True)
class Scored:
    stage: int
    rows: pa.Table


@dataclass(frozen=True)
class Share:
    model: ModelSource
    need: Need
    stages: Sequence[Stage]

    def score(self, report: Callable[[Loaded | Scored], None]) -> None:
        """With no work, no model loads."""
        if not any(stage.units for stage in self.stages):
            return
        try:
            self._score(report)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise UserError(
                f"{self.model.name} ran out of memory with the smallest batch. Use "
                "model.device_map=auto with a lower model.max_memory, model.quantization=4bit, "
                "or a larger GPU."
            ) from error
        finally:
            gc.unfreeze()

    def _score(self, report: Callable[[Any], None]) -> None:
        start = time.perf_counter()
        model = self.model.load(self.need)
        loaded = Loaded(time.perf_counter() - start)
        model.admit(chain.from_iterable(m.requests(u) for m, units in self.stages for u in units))
        report(loaded)

        def deliver(stage: int, finished: Sequence[UnitScores]) -> None:
            model.require_unchanged()
            rows = to_rows(finished, model.describe())
            if not (is_finite := np.isfinite(sentence_logps(rows))).all():
                prime = rows["prime"][is_finite.argmin()].as_py()
                when = f"after {prime!r}" if prime else "with no prime"
                raise (Diverged if self.stages[stage].measurement.changes_weights else UserError)(
                    f"The model gave a log-prob that is not finite {when}. Try model.dtype=float32 "
                    "or, in fine-tuning, a lower optimizer.lr."
                )
            report(Scored(stage, rows))

        gc.freeze()  # or the collector walks the whole corpus again for every batch
        for number, (measurement, units) in enumerate(self.stages):
            if units:
                measurement.run(model, units, partial(deliver, number))


def divide(units: Sequence[Unit], cost: Callable[[Unit], float], parts: int) -> list[list[Unit]]:
    """Runs of equal cost, within one unit. Alphabetical neighbours share prefixes, so they stay."""
    ordered = sorted(units, key=lambda unit: (unit.prime, unit.targets[:1]))
    costs = np.array([cost(unit) for unit in ordered], dtype=float)
    middles = costs.cumsum() - costs / 2
    cuts = np.searchsorted(middles, np.linspace(0, costs.sum(), parts + 1)[1:-1], side="right")
    return [ordered[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
