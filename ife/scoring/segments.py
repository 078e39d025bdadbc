"""Adds up token log-probs by word or by region. A token belongs to the one in which it ends."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ife.records import Region
from ife.text_file import find_words


def word_segments(sentences: pd.Series, rows: pa.Table, *places: NDArray[Any]) -> Segments:
    """`places` find the sentences in `rows`, as with and without a prime.

    Where one token spans two words with no space between, such as two Chinese characters, they
    count as one word. Otherwise the first would seem certain.
    """
    is_first = ~sentences.duplicated().to_numpy()
    ends = (rows["ends"].take(each[is_first]).to_pylist() for each in places)
    words: dict[str, list[Region]] = {}
    for sentence, *token_ends in zip(sentences[is_first], *ends, strict=True):
        words[sentence], text = [], ""
        for word in find_words(sentence):
            text, end = text + word[0], word.end()
            if not sentence[end : end + 1].strip() or all(end in each for each in token_ends):
                words[sentence].append(Region(text, end))
                text = ""
    return Segments(words)


def flat_tokens(rows: pa.Table) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """For each token of these scores: its row, its end in the sentence, and its log-prob."""
    owner = pc.list_parent_indices(rows["ends"]).to_numpy()
    ends, logps = (pc.list_flatten(rows[name]).to_numpy() for name in ("ends", "logps"))
    return owner, ends, logps.astype(np.float64)


def tokens_of(targets: pd.Series, rows: pa.Table) -> pd.DataFrame:
    """A token's text is its stretch of the sentence."""
    owner, ends, logps = flat_tokens(rows)
    number = np.arange(len(owner)) - np.searchsorted(owner, owner)
    starts = np.where(number == 0, 0, np.roll(ends, 1))
    sentence, sentences = pd.factorize(targets)
    shape = len(sentences), ends.max() + 1, ends.max() + 1
    stretch, stretches = pd.factorize(np.ravel_multi_index((sentence[owner], starts, ends), shape))
    whole = list(sentences)
    texts = [whole[n][a:b] for n, a, b in zip(*np.unravel_index(stretches, shape), strict=True)]
    names = pd.Categorical(texts)[stretch]
    return pd.DataFrame({"row": owner, "number": number + 1, "name": names, "logp": logps})


class Segments:
    def __init__(self, by_sentence: Mapping[str, Sequence[Region]]) -> None:
        self._sentences = pd.Index(list(by_sentence))
        self._counts = np.array(list(map(len, by_sentence.values())))
        self._firsts = self._counts.cumsum() - self._counts
        # With the sentences laid end to end, one search places every token.
        self._stride = max(map(len, by_sentence)) + 1
        laid_out = enumerate(by_sentence.values())
        self._ends = np.array(
            [n * self._stride + part.end for n, parts in laid_out for part in parts]
        )
        self._names = pd.Categorical(
            [part.name for parts in by_sentence.values() for part in parts]
        )

    def sums(self, sentences: pd.Series, rows: pa.Table) -> pd.DataFrame:
        """For each segment of each sentence: its `row`, `number`, `name`, `logp` and `tokens`."""
        sentence = self._sentences.get_indexer(sentences)
        counts, firsts = self._counts[sentence], self._firsts[sentence]
        starts = counts.cumsum() - counts
        owner, ends, logps = flat_tokens(rows)
        within = np.searchsorted(self._ends, sentence[owner] * self._stride + ends) - firsts[owner]
        segment = starts[owner] + within.clip(max=counts[owner] - 1)

        row = np.arange(len(sentence)).repeat(counts)
        number = np.arange(len(row)) - starts[row]
        return pd.DataFrame(
            {
                "row": row,
                "number": number + 1,
                "name": self._names[firsts[row] + number],
                "logp": np.bincount(segment, logps, len(row)),
                "tokens": np.bincount(segment, minlength=len(row)),
            }
        )
