"""The scoring convention: the tokenizer's start, the context, a space and the text."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import islice, takewhile
from textwrap import shorten
from typing import Any, NamedTuple, NoReturn
from unicodedata import category, normalize

from jinja2 import TemplateError
from transformers import PreTrainedTokenizerBase

from ife.records import RefusedText, Region, Request, UserError, gist

# Some templates print today's date, which would move the scores from day to day.
_FIXED_DATE = "{% macro strftime_now(format) %}01 Jan 2025{% endmacro %}"
_MOST_REMEMBERED = 1 << 18  # contexts and texts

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
        self,
        tokenizer: PreTrainedTokenizerBase,
        context_length: int | None = None,
        chat: bool = False,
        start_token: str | int | None = None,
        embeddings: int | None = None,
    ) -> None:
        """`embeddings` is how many tokens the model knows. The tokenizer may know more."""
        name = tokenizer.name_or_path
        if not tokenizer.is_fast:
            raise UserError(
                f"The tokenizer of {name} needs a tokenizer.json for character offsets. Choose "
                "another model."
            )
        self._tokenizer, self._context_length = tokenizer, context_length
        self._turns: tuple[str, str] | None = None
        if chat:
            # A template brings its own start. Text after it is marked as a text's first word.
            opening, between = _chat_turns(tokenizer)
            rest = opening.removeprefix(tokenizer.bos_token or "")
            self.start: list[int] = [] if rest == opening else [tokenizer.bos_token_id]
            self._turns = rest, between
            whole, apart = self._tokenized([f"{opening}A", f"{rest}A"])["input_ids"]
            self.has_usual_start = whole == self.start + apart
        else:
            self.start = _start(tokenizer, start_token)
            self.has_usual_start = self.start == _bos_or_eos(tokenizer)
        self._embeddings = embeddings or len(tokenizer)
        if not (chat or self.start) or not all(0 <= t < self._embeddings for t in self.start):
            raise UserError(
                f"{name} has no start token that is among its embeddings. Set model.start_token to "
                "the token that began or divided its training texts."
            )
        backend = tokenizer.backend_tokenizer
        unknown = {tokenizer.unk_token, getattr(backend.model, "unk_token", None)} - {None}
        self._unknown = {backend.token_to_id(token) for token in unknown}
        self._unknown.update(range(self._embeddings, len(tokenizer)))
        self._markers = [t.content for t in tokenizer.added_tokens_decoder.values() if t.special]
        self._known_characters: set[str] = set()
        self._contexts: dict[str, list[int]] = {}
        self._texts: dict[tuple[Any, str], tuple[list[int], Sequence[int]]] = {}

    def encode(self, requests: Sequence[Request]) -> list[Encoded]:
        """As if each context and text were tokenized as one string, but each only once.

        Tokenizers join or divide by neighbours, so a text that leaves one context's tokens as they
        are has the same tokens after every context that ends in the same token.
        """
        if len(self._contexts) + len(self._texts) > _MOST_REMEMBERED:
            self._contexts, self._texts = {}, {}
        contexts, texts = self._contexts, self._texts
        if new := {r.context: r for r in requests if r.context not in contexts}:
            for context, request in new.items():
                self._require_characters(context, request)
            heads = [self._head(context).removesuffix(" ") for context in new]
            for request, ids in zip(new.values(), self._tokenized(heads)["input_ids"], strict=True):
                if request.context and not self._unknown.isdisjoint(ids):
                    self._encode_whole([request])  # which refuses it, unless the join explains it
                contexts[request.context] = self.start + ids
        keys = [(contexts[r.context][-1] if r.context else None, r.text) for r in requests]
        unseen = {key: r for key, r in zip(keys, requests, strict=True) if key not in texts}
        for (key, request), whole in zip(
            unseen.items(), self._encode_whole([*unseen.values()]), strict=True
        ):
            if whole.tokens[: whole.first_scored] == contexts[request.context]:
                texts[key] = whole.tokens[whole.first_scored :], whole.ends
        encoded = []
        for key, request in zip(keys, requests, strict=True):
            if own := texts.get(key):
                context_tokens = contexts[request.context]
                encoded.append(Encoded(context_tokens + own[0], len(context_tokens), own[1]))
            else:
                encoded += self._encode_whole([request])
            length, most = len(encoded[-1].tokens), self._context_length
            if most and length > most:
                _refuse(
                    request, f"has {length} tokens and the model reads at most {most}. Shorten it"
                )
        return encoded

    def encode_distinct(self, texts: Iterable[str]) -> dict[str, Encoded]:
        """Each text once, with no context."""
        distinct = list(dict.fromkeys(texts))
        return dict(zip(distinct, self.encode(list(map(Request, distinct))), strict=True))

    def longest(self, requests: Iterable[Request]) -> list[int]:
        """Its tokens. On the way, any request that the model cannot read is refused."""
        remaining = iter(requests)
        longest: list[int] = []
        while batch := list(islice(remaining, 4096)):
            longest = max(longest, *(each.tokens for each in self.encode(batch)), key=len)
        return longest

    def ordinary_tokens(self, count: int) -> list[int]:
        """Common ones, in order. Special tokens make for large states, which round badly."""
        special = self._tokenizer.added_tokens_decoder
        size = min(self._tokenizer.vocab_size, self._embeddings)
        # Mistral's tokenizers begin with a thousand special ones.
        common = list(islice((token for token in range(size) if token not in special), 1000))
        return [common[(count + n) * len(common) // (2 * count)] for n in range(count)]

    def _head(self, context: str) -> str:
        """All that stands before a text."""
        if self._turns:
            return f"{self._turns[0]}{context}{self._turns[1]}"
        return context and f"{context} "

    def _tokenized(self, texts: list[str], offsets: bool = False) -> Any:
        return self._tokenizer(
            texts,
            add_special_tokens=False,
            split_special_tokens=not self._turns,  # "</s>" in a sentence is text
            return_offsets_mapping=offsets,
            return_attention_mask=False,
            verbose=False,
        )

    def _encode_whole(self, requests: Sequence[Request]) -> list[Encoded]:
        """Tokenize context and text as one string, and divide the tokens by their offsets."""
        if not requests:
            return []
        joined = [self._head(request.context) + request.text for request in requests]
        batch = self._tokenized(joined, offsets=True)
        encoded = []
        for request, text, ids, offsets in zip(
            requests, joined, batch["input_ids"], batch["offset_mapping"], strict=True
        ):
            self._require_characters(request.text, request)
            if not self._unknown.isdisjoint(ids):
                for token, (begin, end) in zip(ids, offsets, strict=True):
                    is_templates = self._turns and text[begin:end] in self._markers
                    if token in self._unknown and not (is_templates and token < self._embeddings):
                        _refuse_spelling(request, text[begin:end])
            start = len(text) - len(request.text)
            # A lone space before the text is the text's.
            join = len(text[:start].removesuffix(" ")) if start else -1
            if not (ends := [max(end - start, 0) for _, end in offsets if end > join]):
                _refuse(request, "has nothing that the tokenizer can score. Correct it")
            encoded.append(Encoded(self.start + ids, len(self.start) + len(ids) - len(ends), ends))
        return encoded

    def _require_characters(self, text: str, request: Request) -> None:
        """Some tokenizers drop what they lack, with no unknown token in its place."""
        if self._turns and any(marker in text for marker in self._markers):
            _refuse(request, "holds one of the chat template's special tokens. Remove it")
        for character in sorted(set(text) - self._known_characters):
            spelt = str(self._tokenizer.decode(self._tokenized([character])["input_ids"][0]))
            wanted, got = (normalize("NFKD", each).strip() for each in (character, spelt))
            is_lost = len(got) < len(wanted) or ("\ufffd" in got and got != wanted)
            if is_lost and category(character) != "Cf":  # such as a joiner, which is no letter
                _refuse_spelling(request, character)
            self._known_characters.add(character)


def _refuse(request: Request, problem: str) -> NoReturn:
    raise RefusedText(f"{shorten(request.joined, 60)!r} {problem}.", request)


def _refuse_spelling(request: Request, part: str) -> NoReturn:
    remedy = "Reword it, or choose another model"
    _refuse(request, f"holds {part.strip()!r}, which the tokenizer cannot spell. {remedy}")


def _start(tokenizer: PreTrainedTokenizerBase, chosen: str | int | None) -> list[int]:
    if chosen is None:
        probe = tokenizer("a", return_special_tokens_mask=True)
        added = sum(takewhile(bool, probe["special_tokens_mask"]))
        if added == len(probe["input_ids"]):  # it has dropped the letter, so an end may follow
            added = min(added, 1)
        return list(probe["input_ids"][:added]) or _bos_or_eos(tokenizer)
    token = tokenizer.backend_tokenizer.token_to_id(chosen) if isinstance(chosen, str) else chosen
    if token is None:
        raise UserError(f"{chosen!r} is not one token of this model. Check model.start_token.")
    return [token]


def _bos_or_eos(tokenizer: PreTrainedTokenizerBase) -> list[int]:
    """A model with no BOS saw EOS between documents."""
    return [t for t in (tokenizer.bos_token_id, tokenizer.eos_token_id) if t is not None][:1]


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
