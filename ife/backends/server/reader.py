"""Gets each token's log-prob from a server, after one start token, whatever its dialect.

vLLM and SGLang add a start token if the tokenizer does, and otherwise it goes in as text.
llama-cpp-python hides it, and then withholds the first real token's log-prob as well.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from openai.types import Completion, CompletionChoice

from ife.backends.server.connection import Connection
from ife.records import UserError

PROBE = "The long winter was over, so a farmer sold the school two old"
SPACE_MARKS = " ▁Ġ"  # as servers and tokenizers spell a space
_SAME_MODEL, _OTHER_MODEL = 0.02, 0.2  # nats a token
_BATCH_SIZES, _MARGIN = (1, 2, 5, 12), 2
_FLOOR = -9999  # stands for minus infinity, or for a value that is missing


class Reading(NamedTuple):
    tokens: list[str]
    logps: list[float]


class Reader:
    def __init__(self, connection: Connection, start_token: str) -> None:
        self.connection = connection
        self._first_logps: dict[str, float | None] = {}
        self.prefix = ""
        if not self._has_start_token():
            self.prefix = start_token
            if not self._has_start_token():
                raise UserError(
                    f"The server adds no start token, and does not read {start_token} as "
                    "one. Set model.start_token to the text of the model's BOS token."
                )

    @property
    def takes_batches(self) -> bool:
        return not self._hides_start

    def probe(self) -> list[float]:
        return self.read([PROBE])[0].logps

    def is_like(self, known: list[float], now: list[float]) -> bool:
        """Whether two readings of the probe come from the same model.

        In 16 bits a reading varies with its batch, so a doubtful gap is set against that variation.
        """
        if not _SAME_MODEL <= (gap := _gap(known, now)) < _OTHER_MODEL:
            return gap < _SAME_MODEL
        # Prompts that begin differently, or the server would compute them once.
        others = [f"{number} {PROBE}" for number in range(max(_BATCH_SIZES) * self.takes_batches)]
        again = [self.read([PROBE, *others[: size - 1]])[0].logps for size in _BATCH_SIZES]
        variation = max(_gap(one, other) for one in again for other in again)
        return min(_gap(known, each) for each in again) < max(_SAME_MODEL, _MARGIN * variation)

    def read(self, texts: Sequence[str], as_margins: bool = False) -> list[Reading]:
        reply = self.connection.echo([self.prefix + text for text in texts])
        readings = []
        for text, choice in zip(texts, reply.choices, strict=True):
            tokens, logps = self._prompt_part(reply, choice)
            if as_margins:
                logps = _minus_the_likeliest(logps, choice)
            if self._hides_start:
                logps[0] = self._first_logp(tokens[0])
            else:
                del tokens[0], logps[0]
            known = [logp for logp in logps if logp is not None and logp > _FLOOR]
            # Servers garble other characters, since a token may hold a part of one.
            ends_right = tokens and (not text[-1].isascii() or tokens[-1].endswith(text[-1]))
            if len(known) < len(tokens) or not ends_right:
                raise self.connection.no_prompt_logprobs(f" in {text!r}")
            readings.append(Reading(tokens, known))
        return readings

    def _has_start_token(self) -> bool:
        reply = self.connection.echo([self.prefix + PROBE])
        tokens, _ = self._prompt_part(reply, reply.choices[0])
        self._hides_start = _spells_probe(tokens)
        if self._hides_start:
            has_start = reply.usage is not None and reply.usage.prompt_tokens == len(tokens) + 1
        else:
            has_start = _spells_probe(tokens[1:])
        if has_start and _is_shifted(reply.choices[0], len(tokens)):
            raise UserError(
                "The server gives log-probs that belong to other tokens. Set "
                "model.start_token to the text of the model's BOS token."
            )
        return has_start

    def _prompt_part(
        self, reply: Completion, choice: CompletionChoice
    ) -> tuple[list[str], list[float | None]]:
        tokens = getattr(choice.logprobs, "tokens", None) or []
        logps = getattr(choice.logprobs, "token_logprobs", None) or []
        # Servers differ in whether they count, and list, an end-of-text token.
        generated = int(choice.finish_reason == "length")
        if reply.usage and (
            len(reply.choices) == 1 or reply.usage.completion_tokens in (0, len(reply.choices))
        ):
            generated = reply.usage.completion_tokens // len(reply.choices)
        count = len(tokens) - generated
        if count < 1 or len(tokens) != len(logps):
            raise self.connection.no_prompt_logprobs()
        return tokens[:count], logps[:count]

    def _first_logp(self, token: str) -> float | None:
        if token.strip() and token not in self._first_logps:
            self._first_logps[token] = self.connection.forced_logp(self.prefix, token.strip())
        return self._first_logps.get(token)


def _gap(one: list[float], other: list[float]) -> float:
    return float(np.abs(np.subtract(one, other)).mean()) if len(one) == len(other) else np.inf


def _minus_the_likeliest(logps: list[float | None], choice: CompletionChoice) -> list[float | None]:
    rows = getattr(choice.logprobs, "top_logprobs", None) or [None] * len(logps)
    return [
        logp - max(logp, *row.values()) if row and logp is not None else None
        for logp, row in zip(logps, rows, strict=False)
    ]


def _spells_probe(tokens: Sequence[str]) -> bool:
    """Spaces may be missing, or show as the tokenizer's own marks."""
    unspaced = str.maketrans("", "", SPACE_MARKS)
    spelt = "".join(tokens).translate(unspaced)
    return bool(tokens and tokens[0]) and spelt == PROBE.translate(unspaced)


def _is_shifted(choice: CompletionChoice, prompt_tokens: int) -> bool:
    """The generated token was the likeliest, so its row of log-probs must say so too."""
    rows = getattr(choice.logprobs, "top_logprobs", None) or []
    logps = getattr(choice.logprobs, "token_logprobs", None) or []
    if len(rows) <= prompt_tokens or not rows[prompt_tokens]:
        return False
    return bool(logps[prompt_tokens] < max(rows[prompt_tokens].values()) - 1)
