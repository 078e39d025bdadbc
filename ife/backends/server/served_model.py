"""Scores requests on a server, a few batches at once."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import takewhile
from multiprocessing.pool import AsyncResult, ThreadPool
from operator import eq
from random import Random
from textwrap import shorten
from typing import Any

import numpy as np

from ife.backends.server.connection import PromptTooLong
from ife.backends.server.reader import SPACE_MARKS, Reader, Reading
from ife.records import RefusedText, Request, TokenScores, UserError

log = logging.getLogger(__name__)

_CHARACTERS_PER_PROMPT = 32
_PROMPTS_SAMPLED = 16
_BATCHES_IN_FLIGHT = 2
_UNKNOWN = ("<unk>", "[UNK]")

type _Replies = list[AsyncResult[list[Reading]]]


@dataclass(frozen=True)
class ServedModel:
    reader: Reader
    provenance: dict[str, Any]
    batch_size: int
    concurrency: int
    token_limit: int | None
    pinned_probe: list[float]

    @property
    def characters_per_batch(self) -> int:
        return self.batch_size * self.concurrency * _CHARACTERS_PER_PROMPT

    def admit(self, requests: Iterable[Request]) -> None:
        """The server has the tokenizer, so a small sample gives the tokens in a byte."""
        prompts = {request.joined: request for request in requests}
        sample = Random(0).sample(list(prompts), min(len(prompts), _PROMPTS_SAMPLED))
        sampled = sum(len(self._read([prompts[text]])[0].tokens) for text in sample)
        rate = sampled / len("".join(sample).encode())
        tokens = round(rate * len("".join(prompts).encode())) + 2 * len(prompts)  # start, reply
        count = f"This job sends about {tokens:,} tokens in {len(prompts):,} prompts"
        if self.token_limit is not None and tokens > self.token_limit:
            raise UserError(f"{count}. To run it, raise model.token_limit={self.token_limit}.")
        log.info("%s to %s.", count, self.provenance["base_url"])
        self._read([prompts[max(prompts, key=len)]])

    def score_each(
        self, batches: Iterable[Sequence[Request]], as_margins: bool = False
    ) -> Iterator[list[TokenScores]]:
        pool = ThreadPool(self.concurrency)  # its threads do not hold up the process's exit
        sent: deque[tuple[Sequence[Request], list[Request], _Replies]] = deque()
        try:
            for requests in batches:
                # A context read alone shows where its tokens end.
                contexts = [Request(r.context) for r in requests if r.context]
                asked = list(dict.fromkeys([*requests, *contexts]))
                starts = range(0, len(asked), self.batch_size)
                replies = [
                    pool.apply_async(self._read, [asked[i : i + self.batch_size], as_margins])
                    for i in starts
                ]
                sent.append((requests, asked, replies))
                if len(sent) == _BATCHES_IN_FLIGHT:
                    yield _answers(*sent.popleft())
            while sent:
                yield _answers(*sent.popleft())
        except BaseException:
            self.reader.connection.abandon_requests()
            raise
        finally:
            pool.terminate()

    def require_unchanged(self) -> None:
        if self.pinned_probe and not self.reader.is_like(self.pinned_probe, self.reader.probe()):
            raise UserError("The server has changed its model during the job. Run it again.")

    def margins(self, requests: Sequence[Request]) -> list[TokenScores]:
        (margins,) = self.score_each([requests], as_margins=True)
        return margins

    def fixed_weights(self) -> AbstractContextManager[None]:
        return nullcontext()

    def describe(self) -> dict[str, Any]:
        return {"model": self.provenance, "hardware": {}, "scoring": {"path": "api"}}

    def _read(self, requests: Sequence[Request], as_margins: bool = False) -> list[Reading]:
        try:
            readings = self.reader.read([request.joined for request in requests], as_margins)
        except PromptTooLong as error:
            longest = max(requests, key=lambda request: len(request.joined))
            message = f"{shorten(longest.joined, 60)!r} is too long ({error}). Shorten it."
            raise RefusedText(message, longest) from None
        for request, (tokens, _) in zip(requests, readings, strict=True):
            if any(mark in tokens and mark not in request.joined for mark in _UNKNOWN):
                problem = "holds text that the tokenizer cannot spell. Reword it"
                raise RefusedText(f"{shorten(request.joined, 60)!r} {problem}.", request)
        return readings


def _answers(
    requests: Sequence[Request], asked: list[Request], replies: _Replies
) -> list[TokenScores]:
    readings = dict(zip(asked, (r for reply in replies for r in reply.get()), strict=True))
    answers = []
    for request in requests:
        tokens, logps = readings[request]
        # Not by `text_offset`, which SGLang leaves empty and others miscount past ASCII.
        context = readings[Request(request.context)].tokens if request.context else []
        first = sum(takewhile(bool, map(eq, context, tokens, strict=False)))
        answers.append(TokenScores(np.array(logps[first:]), _ends(tokens[first:], request.text)))
    return answers


def _ends(tokens: Sequence[str], text: str) -> list[int]:
    """A token that is not legible, being part of a character, ends where the last one did."""
    ends, end = [], 0
    for token in tokens:
        word = token.strip(SPACE_MARKS)
        if word and (start := text.find(word, end)) >= 0:
            end = start + len(word)
        ends.append(end)
    return [*ends[:-1], len(text)]
