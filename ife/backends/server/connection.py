"""Completion requests through the official client, and their failures in one line."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from threading import BoundedSemaphore
from typing import Any

import openai
from openai.types import Completion

from ife.backends.model import without_addresses
from ife.records import UserError, gist

_RETIRED = re.compile("deprecat|retire|shut ?down|discontinu|no longer", re.IGNORECASE)
_TOO_LONG = re.compile("context (length|window|size)|too long|maximum.*(length|tokens)", re.I)
_RESUME = "the same command goes on from what is stored"


class PromptTooLong(UserError):
    pass


class Connection:
    def __init__(
        self,
        url: str,
        model: str,
        key: str | None,
        key_advice: str,
        retries: int,
        timeout: float,
        concurrency: int,
    ) -> None:
        self.model = model
        self._slots = BoundedSemaphore(concurrency)
        self._key, self._key_advice = key, key_advice
        # The client waits as Retry-After asks. It wants a key even where the server does not.
        self._open = partial(
            openai.OpenAI, base_url=url, api_key=key or "none", max_retries=retries, timeout=timeout
        )
        self._client = self._open()

    def knock(self) -> None:
        """Says at once if nothing listens, where a real request would retry for a minute."""
        try:
            self._client.with_options(max_retries=1, timeout=5).models.with_raw_response.list()
        except openai.APIStatusError, openai.APITimeoutError:
            pass
        except openai.APIConnectionError as error:
            raise self._explained(error) from None

    def abandon_requests(self) -> None:
        """Ends those under way, and their retries. Later ones get a new client."""
        self._client, old = self._open(), self._client
        old.close()

    def echo(self, prompts: Sequence[str]) -> Completion:
        with self._completing() as complete:
            reply: Completion = complete(prompt=list(prompts), echo=True)
        indices = [choice.index for choice in getattr(reply, "choices", None) or []]
        if len(indices) != len(prompts) or set(indices) != set(range(len(prompts))):
            raise UserError(
                f"The server did not answer each of {len(prompts)} prompts once. Check that "
                "model.base_url is a completions server's, or try model.batch_size=1."
            )
        reply.choices.sort(key=lambda choice: choice.index)
        return reply

    def forced_logp(self, prompt: str, token: str) -> float | None:
        """llama-cpp-python streams a generated token's log-prob as it was before any bias."""
        forcing = {"logit_bias": {token: 100}, "logit_bias_type": "tokens"}
        with self._completing() as complete:
            chunks = list(complete(prompt=prompt, stream=True, extra_body=forcing))
        for choice in (choice for chunk in chunks for choice in chunk.choices):
            if choice.text.strip() == token and choice.logprobs:
                return next((logp for logp in choice.logprobs.token_logprobs if logp < 0), None)
        return None

    @contextmanager
    def _completing(self) -> Iterator[Any]:
        """One token is generated, since not every server takes 0 to mean none."""
        create = self._client.completions.create
        try:
            with self._slots:
                yield partial(create, model=self.model, max_tokens=1, temperature=0, logprobs=1)
        except (openai.APIError, ValueError) as error:
            raise self._explained(error) from None  # the original may quote the key

    def _explained(self, error: Exception) -> UserError:
        body = getattr(error, "body", None)
        said = str(body.get("message") or error) if isinstance(body, dict) else str(error)
        said = gist(Exception(said.replace(self._key, "***") if self._key else said))
        said = without_addresses(said).replace(self._client.base_url.host, "...")[:300]
        status = getattr(error, "status_code", None)
        if isinstance(error, openai.APITimeoutError):
            return UserError(f"The server keeps timing out. Raise model.timeout; {_RESUME}.")
        if isinstance(error, openai.APIConnectionError):
            return UserError("Cannot reach the server. Start it, or set model.base_url.")
        if status in (401, 403):  # its words may show part of the key
            return UserError(f"The server refused access to {self.model}. {self._key_advice}.")
        if status in (400, 404, 410) and (status == 410 or _RETIRED.search(said)):
            return UserError(f"{self.model} is retired ({said}). Choose another model.")
        if status == 404:
            return UserError(
                f"The server does not serve {self.model}, or has retired it ({said}). "
                "Check model.name and model.base_url."
            )
        if status in (400, 413) and _TOO_LONG.search(said):
            return PromptTooLong(said)
        if status == 429:
            return UserError(
                f"The server keeps limiting requests ({said}). Check your quota, or lower "
                f"model.concurrency; {_RESUME}."
            )
        if status in (400, 422, 500) and re.search("echo|logprobs", said):
            return self.no_prompt_logprobs(f" ({said})")
        return UserError(f"The server failed ({said}). Once it works, {_RESUME}.")

    def no_prompt_logprobs(self, detail: str = "") -> UserError:
        return UserError(
            f"The server does not give the prompt's log-probs for {self.model}{detail}. Nor does "
            "llama.cpp's own server. Use vLLM, SGLang or llama-cpp-python's."
        )
