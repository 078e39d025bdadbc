"""The scoring convention: one start token, the context, a space and the text."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import islice
from textwrap import shorten
from typing import NamedTuple

from jinja2 import TemplateError
from transformers import PreTrainedTokenizerBase

from ife.records import RefusedText, Region, Request, UserError, gist

# Some templates print today's date, which would move the scores from day to day.
_FIXED_DATE = "{% macro strftime_now(format) %}01 Jan 2025{% endmacro %}"

MARK = 1 << 32
"""A multiple of this, added to a token, marks it for a hook and keeps it apart in a prefix tree."""


class Encoded(NamedTuple):
    tokens: list[int]
    first_scored: int
    """The tokens from this index on are the text's; those before are its context."""
    ends: Sequence[int] = ()
    """Where each of the text's tokens ends in it."""

    def tokens_in(self, regions: Sequence[Region], index: int) -> range:
        """The places in `tokens` of those that hold one of the text's regions."""
        start = bisect_right(self.ends, regions[index - 1].end) if index else 0
        end = regions[index].end
        # The last token may run on past the region, or be the last of several in one character.
        stop = max(bisect_left(self.ends, end) + 1, bisect_right(self.ends, end))
        return range(self.first_scored + start, self.first_scored + stop)


class Encoder:
    def __init__(
        self, tokenizer: PreTrainedTokenizerBase, context_length: int | None, chat: bool = False
    ) -> None:
        start = tokenizer.bos_token_id
        if start is None:
            start = tokenizer.eos_token_id  # such models saw it between documents
        if start is None or not tokenizer.is_fast:
            raise UserError(
                f"The tokenizer of {tokenizer.name_or_path} needs a BOS or EOS token to start "
                "from, and a tokenizer.json for character offsets. Choose another model."
            )
        self._tokenizer = tokenizer
        self._context_length = context_length
        self._turns = _chat_turns(tokenizer) if chat else None
        self._start: list[int] = [] if chat else [start]  # a template brings its own
        self._markers = [t.content for t in tokenizer.added_tokens_decoder.values() if t.special]

    def encode(self, requests: Sequence[Request]) -> list[Encoded]:
        """Tokenize context and text as one string, and divide the tokens by their offsets."""
        if not requests:
            return []
        joined = list(map(self._joined, requests))
        batch = self._tokenizer(
            joined,
            add_special_tokens=False,
            split_special_tokens=not self._turns,  # "</s>" in a sentence is text
            return_offsets_mapping=True,
            return_attention_mask=False,
            verbose=False,
        )
        encoded = []
        for request, text, ids, offsets in zip(
            requests, joined, batch["input_ids"], batch["offset_mapping"], strict=True
        ):
            start = len(text) - len(request.text)
            # A lone space before the text is the text's.
            join = len(text[:start].removesuffix(" ")) if start else -1
            ends = [max(end - start, 0) for _, end in offsets if end > join]
            tokens = self._start + ids
            self._check(request, len(tokens), len(ends))
            encoded.append(Encoded(tokens, len(tokens) - len(ends), ends))
        return encoded

    def encode_distinct(self, texts: Iterable[str]) -> dict[str, Encoded]:
        """Each text once, with no context."""
        distinct = list(dict.fromkeys(texts))
        return dict(zip(distinct, self.encode(list(map(Request, distinct))), strict=True))

    def ordinary_tokens(self, count: int) -> list[int]:
        """Common ones, in order. Special tokens make for large states, which round badly."""
        special = self._tokenizer.added_tokens_decoder
        common = [t for t in range(min(self._tokenizer.vocab_size, 1000)) if t not in special]
        return [common[(count + n) * len(common) // (2 * count)] for n in range(count)]

    def require_fit(self, requests: Iterable[Request]) -> None:
        """Text with fewer bytes than the context has tokens need not be tokenized."""
        limit = self._context_length
        long = (r for r in requests if limit and len(self._joined(r).encode()) + 2 > limit)
        while batch := list(islice(long, 1024)):
            self.encode(batch)

    def _joined(self, request: Request) -> str:
        if self._turns:
            return f"{self._turns[0]}{request.context}{self._turns[1]}{request.text}"
        return request.joined

    def _check(self, request: Request, length: int, scored: int) -> None:
        problem = None
        if not scored:
            problem = "has nothing that the tokenizer can score. Correct it"
        elif self._context_length and length > self._context_length:
            problem = (
                f"has {length} tokens and the model reads at most {self._context_length}. "
                "Shorten it"
            )
        elif self._turns and any(m in request.context or m in request.text for m in self._markers):
            problem = "holds one of the chat template's special tokens. Remove it"
        if problem:
            raise RefusedText(f"{shorten(request.joined, 60)!r} {problem}.", request)


def _chat_turns(tokenizer: PreTrainedTokenizerBase) -> tuple[str, str]:
    """What the template puts before the user's words, and between those and the reply."""
    context, text = "\ue000", "\ue001"  # private characters, which no template holds
    messages = [{"role": "user", "content": context}, {"role": "assistant", "content": text}]
    try:
        template = _FIXED_DATE + tokenizer.get_chat_template()
        chat = tokenizer.apply_chat_template(messages, chat_template=template, tokenize=False)
        opening, rest = str(chat).split(context)
        between, _ = rest.split(text)
    except (ValueError, TemplateError) as error:
        reason = gist(error) if tokenizer.chat_template else "it has none"
        raise UserError(
            f"Cannot use the chat template of {tokenizer.name_or_path}: {reason}. "
            "Use model.chat_template=false."
        ) from error
    return opening, between
