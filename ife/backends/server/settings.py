"""A served model's settings, and knowing it again on a later day."""

import logging
import os
from contextlib import suppress
from itertools import count
from typing import ClassVar
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, field_validator

from ife.backends.model import Pinned
from ife.backends.server.connection import Connection
from ife.backends.server.reader import Reader
from ife.backends.server.served_model import ServedModel
from ife.records import Need, Notes, UserError

log = logging.getLogger(__name__)

_USUAL_KEY = "OPENAI_API_KEY"
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_OPENAI = "api.openai.com"


class ServerModel(BaseModel, extra="forbid", frozen=True, coerce_numbers_to_str=True):
    name: str = Field(min_length=1)
    base_url: str
    key_variable: str | None = Field(pattern=r"^[A-Za-z_]\w*$")
    revision: str | None
    start_token: str
    batch_size: int = Field(ge=1, le=1024)
    concurrency: int = Field(ge=1, le=256)
    max_retries: int = Field(ge=0)
    timeout: float = Field(gt=0)
    token_limit: int | None = Field(ge=0)

    copies_share_work: ClassVar[bool] = False
    _probe: list[float] = []

    @field_validator("base_url")
    @classmethod
    def _is_an_address(cls, url: str) -> str:
        with suppress(ValueError):  # whose message would repeat the address
            parts = urlsplit(url)
            if "@" in parts.netloc or parts.query:
                raise UserError("model.base_url must hold no password or query. Use key_variable.")
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
                return url.rstrip("/")
        raise UserError("model.base_url should have the form http://HOST:PORT/v1.")

    def check(self, need: Need) -> None:
        if need is not Need.SCORES:
            raise UserError(
                f"{self.name} is reached over HTTP, which allows no fine-tuning and shows no "
                "layers. Use mode=concat, or a local model."
            )

    def pin(self, need: Need, notes: Notes) -> Pinned:
        """Another model may have taken this name, so it is known by how it scores one text."""
        subject = self.model_dump(include={"name", "base_url", "revision", "start_token"})
        try:
            reader = self._reader()
            now = reader.probe()
        except UserError as error:
            if not (probe := notes.recall(subject)):
                raise
            log.warning("%s Looking for stored scores of the model that it last had.", error)
        else:
            models = (notes.settle([subject, number], now) for number in count())
            probe = next(known for known in models if reader.is_like(known, now))
            notes.note(subject, probe)
        pinned = self.model_copy(deep=True)
        pinned._probe[:] = probe
        return Pinned(pinned, subject | {"probe": probe})

    def load(self, need: Need = Need.SCORES) -> ServedModel:
        self.check(need)
        reader = self._reader()
        provenance = self.model_dump(include={"name", "revision", "base_url"})
        provenance["start_token"] = reader.prefix or "the server's"
        batch_size = self.batch_size if reader.takes_batches else 1
        return ServedModel(
            reader, provenance, batch_size, self.concurrency, self.token_limit, self._probe
        )

    def _reader(self) -> Reader:
        address = urlsplit(self.base_url)
        is_openai = (address.scheme, address.hostname) == ("https", _OPENAI)
        is_private = is_openai or address.hostname in _THIS_MACHINE
        variable = self.key_variable or (_USUAL_KEY if is_private else None)
        key = os.environ.get(variable, "").strip() if variable else None
        if variable and not key and (self.key_variable or is_openai):
            raise UserError(f"{self.name} needs a key. Put it in the variable {variable}.")
        if key and not (key.isascii() and key.isprintable()):
            raise UserError(f"{variable} holds characters that no key has. Set it again.")
        advice = f"Check the key in {variable}" if variable else "Set model.key_variable"
        connection = Connection(
            self.base_url, self.name, key, advice, self.max_retries, self.timeout, self.concurrency
        )
        connection.knock()
        return Reader(connection, self.start_token)
