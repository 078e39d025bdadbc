"""A model that is loaded once, and then serves any number of jobs in this process."""

from typing import ClassVar

from ife.backends.model import Model, ModelSource, Pinned
from ife.records import Need, Notes, UserError


class ResidentModel:
    copies_share_work: ClassVar[bool] = False

    def __init__(self, settings: ModelSource, need: Need, notes: Notes) -> None:
        self.name = settings.name
        self._pinned = settings.pin(need, notes)
        self._model = self._pinned.source.load(need)

    def check(self, need: Need) -> None:
        self._pinned.source.check(need)
        places = self._model.describe()["hardware"].get("weights_on", ())
        if need >= Need.GRADIENTS and len(places) > 1 and "cpu" in places:
            raise UserError(f"{self.name} is offloaded, so its own weights cannot be trained.")

    def pin(self, need: Need, notes: Notes) -> Pinned:
        return self._pinned._replace(source=self)

    def load(self, need: Need) -> Model:
        return self._model
