"""Turns a user's file into text."""

import logging
import re
import unicodedata
from pathlib import Path

from charset_normalizer import from_path

from ife.records import UserError

log = logging.getLogger(__name__)

_MAX_BYTES = 1 << 30
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")
# What other Windows code pages look like when they are read as Western.
_NOT_WESTERN = re.compile(
    "[^\0-\x7f\xa0\xadà-ïñ-öø-üßœ\u2013\u2014\u2018\u2019“”„«»…£€°¡¿]|[à-ü]{4}"
    r"|õ(?!e)|ã(?![oe])|\bè\w|[ìù]\w|\w[¡¿]|£[a-z]|\A(?=.*[øæ])(?=.*[áíè])",
    re.IGNORECASE | re.DOTALL,
)


def require_readable(path: Path) -> None:
    try:
        with path.open("rb"):
            size = path.stat().st_size
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if size > _MAX_BYTES:
        raise UserError(f"{path} is larger than the limit of 1 GiB. Split it.")


def read_text(path: Path, encoding: str | None = None, remedy: str = "") -> str:
    """Unicode or Western Windows text. A guess among further code pages could change its words."""
    require_readable(path)
    content = _as_named(path, encoding) if encoding else _as_found(path, remedy)
    if control := _CONTROL_CHARACTER.search(content):
        line = len(content[: control.end()].splitlines())
        raise UserError(f"{path}, line {line}: remove the control character {control[0]!r}.")
    return content


def _as_named(path: Path, encoding: str) -> str:
    try:
        return path.read_bytes().decode(encoding)
    except (UnicodeError, LookupError) as error:
        raise UserError(f"{path} is not {encoding} text. Name its own encoding.") from error


def _as_found(path: Path, remedy: str) -> str:
    text = from_path(
        path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=float("inf")
    ).best()
    advice = f"Save it as UTF-8 (in Excel: CSV UTF-8){remedy}."
    if text is None or (text.encoding == "cp1252" and _NOT_WESTERN.search(str(text))):
        raise UserError(f"{path} could be in any of several encodings. {advice}")
    if text.encoding == "cp1252" and (word := re.search(r"\w*[^\0-\x7f]\w*", str(text))):
        log.info(
            "Reading %s as Western Windows text, as in %r. Is that wrong? %s", path, word[0], advice
        )
    return str(text)


def as_displayed(text: str) -> str:
    """Removes differences that a reader cannot see but that would change a text's tokens."""
    visible = text.replace("\u200b", "").replace("\ufeff", "").replace("\xad", "")
    return " ".join(unicodedata.normalize("NFC", visible).split())
