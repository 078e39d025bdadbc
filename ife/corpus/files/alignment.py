"""Finds the regions and the verb of a user's sentence by comparing it with its twin."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import groupby, product
from typing import NamedTuple

lazy from lemminflect import getAllLemmas, getLemma  # slow to load

from ife.records import FULL_STOP, VERB, Region
from ife.text_file import FULL_STOPS, UNSPACED, find_words


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


DETERMINERS = _set("a an the my your his her its our their this that these those some")
PARTICLES = _set("back over out up down off away in on around along across round aside")
AUXILIARIES = _set(
    "am is are was were be been being has have had do does did not "
    "will would can could may might must shall should"
)

_MAX_WORDS = 60  # in a sentence that is aligned: the search takes cubic time
_NOUN_PHRASES = ("subject", "theme", "recipient", "agent", "patient", "object")
_TITLES = _set("mr mrs ms dr prof st")
# Past forms that LemmInflect's dictionary lacks.
_IRREGULAR = {"snuck": "sneak", "dove": "dive", "pled": "plead", "drug": "drag", "brung": "bring"}


class Alignment(NamedTuple):
    """Twins that have the same phrases, in the two orders of a dative or a passive."""

    longer: int
    """The side with the preposition."""
    regions: tuple[list[str], ...]
    """For each side, the region of each word."""
    verbs: tuple[str, ...]
    """For each side, the word where English has its main verb."""
    is_english: bool


def clauses(text: str) -> list[list[str]]:
    """The words of each sentence in a text, in lowercase and with its full stop."""
    sentences: list[list[str]] = [[]]
    for word in (match[0].casefold() for match in find_words(text)):
        last = sentences[-1][-1:]
        sentences[-1].append(word)
        if word[0] in FULL_STOPS and last and last[0] not in _TITLES:
            sentences.append([])
    return sentences if sentences[-1] else sentences[:-1]


@lru_cache(1 << 16)
def align(one: str, other: str) -> Alignment | None:
    """In a text of several sentences, such as a prime with fillers, the last such pair counts."""
    texts = clauses(one), clauses(other)
    places = list(product(*(range(len(text)) for text in texts))) if len(one) < 2000 else []
    for pair, longer in product(reversed(places), (0, 1)):
        sentences = [text[place] for text, place in zip(texts, pair, strict=True)]
        order = slice(None, None, -1 if longer else 1)
        if found := _align_sentences(*sentences[order]):
            regions = tuple(
                ["earlier sentences"] * sum(map(len, text[:place]))
                + names
                + ["later sentences"] * sum(map(len, text[place + 1 :]))
                for text, place, names in zip(texts, pair, found.regions[order], strict=True)
            )
            return Alignment(longer, regions, found.verbs[order], found.is_english)
    return None


def _align_sentences(long: list[str], short: list[str]) -> Alignment | None:
    if not 0 < len(long) - len(short) < 4 or len(long) > _MAX_WORDS:
        return None
    for particles in (frozenset[str](), PARTICLES):  # these are set aside only if they must be
        aside = [
            [
                FULL_STOP
                if word[0] in FULL_STOPS and place == len(words) - 1
                else "particle" * (word in particles and words[place - 1] not in DETERMINERS)
                for place, word in enumerate(words)
            ]
            for words in (long, short)
        ]
        sides = [
            [word for word, name in zip(words, names, strict=True) if not name]
            for words, names in zip((long, short), aside, strict=True)
        ]
        for plans, marker in _plans(*sides):
            found = [[name for name, count in plan for _ in range(count)] for plan in plans]
            verbs = tuple(
                words[names.index(VERB) + names.count(VERB) - 1]
                for words, names in zip(sides, found, strict=True)
            )
            before = sides[0][marker - 2 : marker]
            if before[-1] not in PARTICLES or before[0] in DETERMINERS:  # "a scarf back to"
                if not PARTICLES.isdisjoint(verbs):
                    continue
                regions = tuple(
                    [name or next(rest) for name in names]
                    for names, rest in zip(aside, map(iter, found), strict=True)
                )
                return Alignment(0, regions, verbs, sides[0][marker] in ("to", "for", "by"))
    return None


def _plans(long: list[str], short: list[str]) -> Iterator[tuple[list[list[tuple[str, int]]], int]]:
    """Each region's name and number of words on both sides, and the preposition's place."""
    for tail in range(_shared(long[::-1], short[::-1]) + 1):  # such as "yesterday"
        a, b, rest = long[: len(long) - tail], short[: len(short) - tail], ("rest", tail)
        # gave THEME to RECIPIENT, beside gave RECIPIENT THEME
        for start in range(2, _shared(a, b) + 1) if len(a) == len(b) + 1 else ():
            for cut in range(start + 1, len(b)):
                recipient, theme = b[start:cut], b[cut:]
                if a[start : start + len(theme)] == theme and a[-len(recipient) :] == recipient:
                    subject = start - 1
                    while subject > 1 and a[subject - 1] in AUXILIARIES:
                        subject -= 1
                    opening = [("subject", subject), (VERB, start - subject)]
                    what, whom = ("theme", len(theme)), ("recipient", len(recipient))
                    pd = [*opening, what, ("preposition", 1), whom, rest]
                    yield [pd, [*opening, whom, what, rest]], start + len(theme)
        # PATIENT was seen by AGENT, beside AGENT saw PATIENT
        for start in range(1, len(b) - 1) if len(a) == len(b) + 2 else ():
            end = next((n for n in range(start, len(b)) if b[n] not in AUXILIARIES), start) + 1
            agent, patient = b[:start], b[end:]
            if patient and a[: len(patient)] == patient and a[-len(agent) :] == agent:
                who, whom = ("agent", len(agent)), ("patient", len(patient))
                passive = [whom, (VERB, end - start + 1), ("by", 1), who, rest]
                yield [passive, [who, (VERB, end - start), whom, rest]], len(a) - len(agent) - 1


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((place for place, (a, b) in pairs if a != b), min(len(one), len(other)))


@cache
def lemmas(word: str, part_of_speech: str = "VERB") -> tuple[str, ...]:
    """The English words of which this is a form, the likeliest first."""
    known = tuple(getAllLemmas(word).get(part_of_speech, ()))
    return (*known, _IRREGULAR[word]) if part_of_speech == "VERB" and word in _IRREGULAR else known


def find_verb(sentences: Sequence[str]) -> str | None:
    """The lemma of the verb of an English dative or passive."""
    if not (found := align(*sentences)) or not found.is_english:
        return None
    word = found.verbs[1 - found.longer]
    # Rules serve for a regular verb that the dictionary lacks.
    choices = lemmas(word) or (getLemma(word, "VERB") if word.endswith(("ed", "s")) else ())
    return next(
        (str(verb) for verb in choices if is_form_of(found.verbs[found.longer], verb)), None
    )


@lru_cache(1 << 16)
def is_form_of(word: str, verb: str) -> bool:
    """`verb` may be a form itself, or have a particle, as in "hand back"."""
    verb = re.split("[ _]", verb.removeprefix("to "))[0]
    stem = re.escape(verb.rstrip("ey"))
    if word == verb or re.fullmatch(rf"{stem}\w?(e?s|ed|ing)", word):
        return True
    return not {verb, *lemmas(verb)}.isdisjoint(lemmas(word))


def find_regions(sentences: Sequence[str], verb: str | None) -> tuple[tuple[Region, ...], ...]:
    """The phrases where `verb` stands in its English place, and else what the twins share."""
    words = [[word for clause in clauses(text) for word in clause] for text in sentences]
    found = align(*sentences)
    if found and verb and _is_plain(found, words[0], verb):
        names = found.regions
    else:
        shared = _shared(*words)
        names = tuple(
            [
                FULL_STOP
                if word[0] in FULL_STOPS and place == len(side) - 1
                else ("shared start" if place < shared else "rest")
                for place, word in enumerate(side)
            ]
            for side in words
        )
    return tuple(map(_regions, sentences, names, strict=False))


def marked_regions(text: str, mark: str) -> tuple[str, tuple[Region, ...]]:
    """The sentence without its marks, as in "subject=The vet|verb=slept.", and its regions."""
    sentence, regions = "", []
    is_unspaced = re.search(UNSPACED, text) and not re.search(f"{UNSPACED} {UNSPACED}", text)
    for number, part in enumerate(filter(str.strip, text.split(mark)), 1):
        name, words = re.findall(r"(?s)^\s*(?:(\w[\w ]*?) ?=)?\s*(.*?)\s*$", part)[0]
        is_joined = is_unspaced or re.match(f"[{FULL_STOPS},;:]", words)
        sentence += words if is_joined or not sentence else f" {words}"
        regions.append(Region(name or f"region {number}", len(sentence), name in _NOUN_PHRASES))
    return sentence, tuple(regions)


def _is_plain(found: Alignment, words: list[str], verb: str) -> bool:
    """Whether the verb is the one named, with only a noun phrase before it."""
    if not any(is_form_of(word, verb) for word in found.verbs):
        return False
    pairs = zip(words, found.regions[0], strict=True)
    if not (subject := [word for word, name in pairs if name == "subject"])[1:]:
        return True
    first, last = subject[0], subject[-1]
    is_fronted = first not in DETERMINERS and (subject[1] in DETERMINERS or lemmas(first, "ADV"))
    is_adverb = lemmas(last, "ADV") and subject[-2] not in DETERMINERS
    return not (is_fronted or is_adverb or first in AUXILIARIES | PARTICLES or "," in subject[:-1])


def _regions(sentence: str, names: Sequence[str]) -> tuple[Region, ...]:
    runs = groupby(zip(names, find_words(sentence), strict=True), key=lambda pair: pair[0])
    return tuple(Region(name, list(run)[-1][1].end(), name in _NOUN_PHRASES) for name, run in runs)
