"""Finds the regions and the verb of a user's sentence by comparing it with its twin."""

import re
from collections.abc import Sequence
from functools import cache
from typing import TypeAlias

from ife.records import FULL_STOP, VERB, Region

_Plan: TypeAlias = list[tuple[str, int]]
"""Each region's name and number of words."""

_STOP = re.compile(r"\s*[.!?\u3002\u0964]+$")
_NOUN_PHRASES = ("subject", "theme", "recipient", "agent", "patient")


def find_regions(sentences: Sequence[str]) -> tuple[tuple[Region, ...], ...]:
    one, other = map(_words, sentences)
    plans = _plans(one, other) or _unknown(one, other)
    return tuple(map(_regions, sentences, plans))


def are_aligned(one: str, other: str) -> bool:
    """Whether they are a dative's or a passive's two forms."""
    return _plans(_words(one), _words(other)) is not None


def _words(sentence: str) -> list[str]:
    return _STOP.sub("", sentence).casefold().split()


def _plans(one: list[str], other: list[str]) -> list[_Plan] | None:
    swapped = _dative(other, one) or _passive(other, one)
    return _dative(one, other) or _passive(one, other) or (swapped and swapped[::-1])


def find_verb(sentences: Sequence[str], regions: Sequence[Sequence[Region]]) -> str | None:
    """The lemma of an English verb."""
    for sentence, parts in zip(sentences[::-1], regions[::-1], strict=True):
        for region in parts:
            if region.name == VERB:
                return _lemma(sentence[: region.end].split()[-1].lower())
    return None


@cache
def _lemma(word: str) -> str:
    from lemminflect import getLemma  # slow to import, and seldom needed

    return str(next(iter(getLemma(word, upos="VERB")), word))


def _dative(pd: list[str], do: list[str]) -> list[_Plan] | None:
    """gave THEME to RECIPIENT, beside gave RECIPIENT THEME"""
    if len(pd) != len(do) + 1:
        return None
    for start in range(2, len(do) - 1):
        if pd[:start] != do[:start]:
            break
        for cut in range(start + 1, len(do)):
            recipient, theme = do[start:cut], do[cut:]
            if pd[start : start + len(theme)] == theme and pd[-len(recipient) :] == recipient:
                opening = [("subject", start - 1), (VERB, 1)]
                what, whom = ("theme", len(theme)), ("recipient", len(recipient))
                return [[*opening, what, ("preposition", 1), whom], [*opening, whom, what]]
    return None


def _passive(passive: list[str], active: list[str]) -> list[_Plan] | None:
    """PATIENT was seen by AGENT, beside AGENT saw PATIENT"""
    if len(passive) != len(active) + 2:
        return None
    for verb in range(1, len(active) - 1):
        agent, patient = active[:verb], active[verb + 1 :]
        if passive[: len(patient)] == patient and passive[-len(agent) :] == agent:
            who, whom = ("agent", len(agent)), ("patient", len(patient))
            return [[whom, (VERB, 2), ("by", 1), who], [who, (VERB, 1), whom]]
    return None


def _unknown(one: list[str], other: list[str]) -> list[_Plan]:
    pairs = enumerate(zip(one, other, strict=False))
    shared = next((place for place, (a, b) in pairs if a != b), min(len(one), len(other)))
    return [[("shared start", shared), ("rest", len(each) - shared)] for each in (one, other)]


def _regions(sentence: str, plan: _Plan) -> tuple[Region, ...]:
    words = list(re.finditer(r"\S+", _STOP.sub("", sentence)))
    regions, used = [], 0
    for name, count in plan:
        if count:
            used += count
            regions.append(Region(name, words[used - 1].end(), name in _NOUN_PHRASES))
    if not regions or regions[-1].end < len(sentence):
        regions.append(Region(FULL_STOP, len(sentence)))
    return tuple(regions)
