"""The scoring convention: one start token, the context, a space and the text."""

from collections.abc import Sequence
from textwrap import shorten
from typing import NamedTuple

from transformers import PreTrainedTokenizerBase

from ife.records import Request, UserError


class Encoded(NamedTuple):
    tokens: list[int]
    first_scored: int
    """The tokens from this index on are the text's; those before are its context."""


class Encoder:
    def __init__(self, tokenizer: PreTrainedTokenizerBase, context_length: int | None) -> None:
        start = tokenizer.bos_token_id
        if start is None:
            start = tokenizer.eos_token_id  # such models saw it between documents
        if start is None or not tokenizer.is_fast:
            raise UserError(
                f"The tokenizer of {tokenizer.name_or_path} needs a BOS or EOS token to start "
                "from, and a tokenizer.json for character offsets. Choose another model."
            )
        self._start_token: int = start
        self._tokenizer = tokenizer
        self._context_length = context_length

    def encode(self, requests: Sequence[Request]) -> list[Encoded]:
        """Tokenize context and text as one string, and divide the tokens by their offsets."""
        if not requests:
            return []
        joined = [f"{r.context} {r.text}" if r.context else r.text for r in requests]
        batch = self._tokenizer(
            joined,
            add_special_tokens=False,
            split_special_tokens=True,  # "</s>" in a sentence is text
            return_offsets_mapping=True,
            return_attention_mask=False,
            verbose=False,
        )
        encoded = []
        for request, text, ids, offsets in zip(
            requests, joined, batch["input_ids"], batch["offset_mapping"], strict=True
        ):
            in_context = 0
            if request.context:
                in_context = sum(end <= len(request.context) for _, end in offsets)
            self._check(text, len(ids) + 1, len(ids) - in_context)
            encoded.append(Encoded([self._start_token, *ids], in_context + 1))
        return encoded

    def _check(self, text: str, length: int, scored: int) -> None:
        if not scored:
            raise UserError(f"The tokenizer finds nothing to score in {text!r}. Correct the text.")
        if self._context_length and length > self._context_length:
            raise UserError(
                f"{shorten(text, 60)!r} has {length} tokens and the model reads at most "
                f"{self._context_length}. Shorten it."
            )
