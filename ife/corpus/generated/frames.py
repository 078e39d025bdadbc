"""Fills a frame such as "{subject} {verb} {theme}.", and notes where each part ends."""

from collections.abc import Container, Mapping
from functools import cache
from string import Formatter

from ife.records import FULL_STOP, Region


def placeholders(frame: str) -> set[str]:
    return {name for _, name in _pieces(frame) if name is not None}


def fill(
    frame: str, parts: Mapping[str, str], noun_phrases: Container[str]
) -> tuple[str, tuple[Region, ...]]:
    """The frame's own words are regions too, named after themselves."""
    text, regions = "", []
    for literal, name in _pieces(frame):
        if own := literal.strip():
            is_stop = name is None and not any(map(str.isalnum, own))
            regions.append(Region(FULL_STOP if is_stop else own, len(text + literal.rstrip())))
        text += literal
        if name is not None:
            text += parts[name]
            regions.append(Region(name, len(text), name in noun_phrases))
    return capitalized(text), tuple(regions)


def capitalized(sentence: str) -> str:
    """Its first letter, which may follow a quotation mark. The length stays the same."""
    first = next((place for place, c in enumerate(sentence) if c.isalnum()), 0)
    return sentence[:first] + sentence[first].title()[0] + sentence[first + 1 :]


@cache
def _pieces(frame: str) -> list[tuple[str, str | None]]:
    return [(literal, name) for literal, name, _, _ in Formatter().parse(frame)]
