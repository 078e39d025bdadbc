"""What is measured of a sentence on its own, as the target of a unit with no prime."""

from collections.abc import Sequence
from typing import Any

from ife.backends.model import Model
from ife.modes.concat import Concat
from ife.modes.mode import Deliver, by_unit, in_batches
from ife.records import Unit

_CHARACTERS_PER_PASS = 1024


class Unprimed(Concat, frozen=True):
    def identity(self) -> dict[str, Any]:
        return {"name": "unprimed"}


class Margins(Concat, frozen=True):
    """In place of a token's log-prob, how far that lies below the likeliest token's."""

    def identity(self) -> dict[str, Any]:
        return {"name": "margins"}

    def run(self, model: Model, units: Sequence[Unit], deliver: Deliver) -> None:
        for batch in in_batches(units, self.cost, _CHARACTERS_PER_PASS):
            requests = [request for unit in batch for request in self.requests(unit)]
            deliver(by_unit(batch, model.margins(requests)))
