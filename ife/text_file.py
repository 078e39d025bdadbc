"""Turns a user's file into text, and says what in a text is a word or no text at all."""

import codecs
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from ife.records import UserError

UNSPACED = (
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff"
    "\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]"
)
"""Thai, Lao, Burmese, Khmer, Chinese and Japanese put no space between words."""

CELL_START, FORMULA = "(^|;)", r"([=+\-@\t\r]+[^=+\-@;])"
"""A spreadsheet that expects semicolons starts a cell after each. A sign alone is no formula."""

_MAX_BYTES = 1 << 30
_CONTROL_CHARACTERS = [*range(9), *range(14, 32), *range(127, 160)]
# Joiners shape Persian and Hindi letters, but do nothing after a Latin letter or a space.
_INVISIBLE = re.compile(
    "[\xad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]|(?<![^\0-\u024f])[\u200c\u200d]+"
)
# "null", "none" and "Na" are words, so their case matters.
_MISSING = re.compile(
    r"NA|NULL|None|NaT|nan|NaN|NAN|\\N|(?i:<NA>|n/a|n\.a\.?)|[-.?_\u2010-\u2015\u2212\u2026]*"
    r"|#(N/[ABDV]|[A-Z\xc0-\xde\xa1\xbf/0_]{3,}[!?])|Err:\d+"
)
FULL_STOPS = ".!?\u3002\uff01\uff1f\u0964\u061f\u06d4\u104b\u17d4"
CLOSING_QUOTES = "\"'\u201d\u2019\u300d"
_STOPS = f"{FULL_STOPS},;:\u3001\uff0c\uff1a\uff1b"
# Vowel signs and tone marks belong to the letter before them.
_MARKS = "".join(c for c in map(chr, range(0xE00, 0x1800)) if unicodedata.category(c)[0] == "M")
_SPACED_WORD = re.compile(rf"[{_STOPS}]+(?=\s|$)|\S+?(?=[{_STOPS}]*(?:\s|$))")
_UNSPACED_WORD = re.compile(
    rf"[{_STOPS}]+(?=\s|$|{UNSPACED})|{UNSPACED}[{_MARKS}\uff9e\uff9f]*"
    rf"|\S+?(?=[{_STOPS}]*(?:\s|$|{UNSPACED}))"
)


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise UserError(f"{path} is larger than the limit of 1 GiB. Split it.")
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def read_text(path: Path, encoding: str | None = None, option: str | None = None) -> str:
    """Unicode, unless an encoding is named. `option` is where this file's user can name one."""
    content = read_bytes(path)
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    remedy = (
        "Save it as UTF-8 (in Excel: CSV UTF-8)" if path.suffix == ".csv" else "Save it as UTF-8"
    )
    if option:
        remedy += f", or name its encoding, as in {option}=cp1252 for Western Windows text"
    try:
        text = content.decode(encoding or ("utf-16" if is_utf16 else "utf-8"))
    except (UnicodeError, LookupError) as error:
        raise UserError(f"{path} is not {encoding or 'Unicode'} text. {remedy}.") from error
    if control := next((c for c in map(chr, _CONTROL_CHARACTERS) if c in text), None):
        line = len(f"{text[: text.index(control)]}.".splitlines())
        raise UserError(
            f"{path}, line {line}: remove the control character {control!r}. Are there many? "
            f"{remedy}."
        )
    return text.removeprefix("\ufeff")


def as_displayed(text: str) -> str:
    """Removes differences that a reader cannot see but that would change a text's tokens."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def without_formula_guards(cells: Sequence[str]) -> Sequence[str]:
    """Removes the apostrophes with which `ife`'s CSV files keep spreadsheets from running text."""
    guarded = [cell for cell in set(cells) if "'" in cell] if "'" in "".join(cells) else []
    plain = {cell: re.sub(f"{CELL_START}'{FORMULA}", r"\1\2", cell) for cell in guarded}
    return [plain.get(cell, cell) for cell in cells] if plain else cells


def is_missing(text: str, *, is_sentence: bool = True) -> bool:
    """Whether it is empty, or what R, Python, a spreadsheet or a person writes for no value.

    Where one word is expected, such as a verb or an answer, "null" and "none" are words.
    """
    text = as_displayed(text)
    is_word = text.lower() in ("na", "nan", "null", "none", "missing", "undefined", "tbd", "todo")
    return (is_sentence and is_word) or _MISSING.fullmatch(text) is not None


@lru_cache(1 << 12)
def group_name(verb: str) -> str:
    return unicodedata.normalize("NFKC", verb).lower().rstrip(".\u200c\u200d") or verb


def spelt_alike(values: Sequence[Any]) -> list[Any]:
    """Labels such as "Same" and "same." take their commonest spelling. "A" and "a" stay apart."""
    commonest: dict[str, str] = {}
    spellings = {}
    for text, _ in Counter(each for each in values if isinstance(each, str)).most_common():
        key = unicodedata.normalize("NFKC", as_displayed(text))
        is_word = len(key) > 2 and (key[1:].islower() or key.isupper())
        spellings[text] = commonest.setdefault(group_name(key) if is_word else key, text)
    return [spellings[each] if isinstance(each, str) else each for each in values]


def looks_like_sentence(cell: object) -> bool:
    """Several words and a full stop, or more words than a label has."""
    text = as_displayed(cell)[-200:].rstrip(CLOSING_QUOTES) if isinstance(cell, str) else ""
    words = len(find_words(text))
    return words > 4 or (words > 2 and text[-1] in FULL_STOPS)


def find_words(sentence: str) -> list[re.Match[str]]:
    """Spaces divide words, and closing punctuation counts as one.

    In a script that has no spaces, each character does.
    """
    is_spaced = sentence.isascii() or re.search(f"{UNSPACED} {UNSPACED}", sentence)
    return list((_SPACED_WORD if is_spaced else _UNSPACED_WORD).finditer(sentence))
