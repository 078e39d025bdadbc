"""One process's share of a job's scoring."""

import gc
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from ife.backends.memory import is_out_of_memory
from ife.backends.model import ModelSource
from ife.modes.concat import Concat
from ife.modes.mode import Mode
from ife.records import Diverged, Unit, UnitScores, UserError
from ife.store.rows import sentence_logps, to_rows

UNPRIMED = Concat()
"""With no prime, every mode scores as concat does."""


@dataclass(frozen=True)
class Loaded:
    seconds: float


@dataclass(frozen=True)
class Share:
    model: ModelSource
    mode: Mode
    unprimed: Sequence[Unit]
    primed: Sequence[Unit]

    def score(self, report: Callable[[Any], None]) -> None:
        """Reports `Loaded`, then tables of finished units. With no work, no model loads."""
        if not self.unprimed and not self.primed:
            return
        try:
            self._score(report)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise UserError(
                f"{self.model.name} ran out of memory with the smallest batch. Use "
                "model.device_map=auto with a lower model.max_memory, model.quantization=4bit, "
                "or a larger card."
            ) from error
        finally:
            gc.unfreeze()

    def _score(self, report: Callable[[Any], None]) -> None:
        start = time.perf_counter()
        model = self.model.load(self.mode.need)
        loaded = Loaded(time.perf_counter() - start)
        stages = (UNPRIMED, self.unprimed), (self.mode, self.primed)
        model.admit(chain.from_iterable(m.requests(u) for m, units in stages for u in units))
        report(loaded)

        def deliver(finished: Sequence[UnitScores]) -> None:
            model.require_unchanged()
            rows = to_rows(finished, model.describe())
            if not (is_finite := np.isfinite(sentence_logps(rows))).all():
                prime = rows["prime"][is_finite.argmin()].as_py()
                when = f"after {prime!r}" if prime else "with no prime"
                raise (Diverged if prime and self.mode.changes_weights else UserError)(
                    f"The model gave a log-prob that is not finite {when}. Try model.dtype=float32 "
                    "or, in fine-tuning, a lower optimizer.lr."
                )
            report(rows)

        gc.freeze()  # or the collector walks the whole corpus again for every batch
        for mode, units in stages:
            if units:
                mode.run(model, units, deliver)


def divide(units: Sequence[Unit], cost: Callable[[Unit], float], parts: int) -> list[list[Unit]]:
    """Runs of equal cost, within one unit. Alphabetical neighbours share prefixes, so they stay."""
    ordered = sorted(units, key=lambda unit: (unit.prime, unit.targets[:1]))
    costs = np.array([cost(unit) for unit in ordered], dtype=float)
    middles = costs.cumsum() - costs / 2
    cuts = np.searchsorted(middles, np.linspace(0, costs.sum(), parts + 1)[1:-1], side="right")
    return [ordered[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
