"""Turns a user's file into text."""

import re
import unicodedata
from pathlib import Path

from charset_normalizer import from_path

from ife.records import UserError

_MAX_BYTES = 1 << 30
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")
# What other Windows code pages look like when they are read as Western.
_NOT_WESTERN = re.compile(
    "[^\0-\x7f\xa0\xadà-ïñ-öø-üßœ\u2013\u2014\u2018\u2019“”„«»…£€°¡¿]|õ(?!e)|(?<=\\w)[¡¿]|£[a-z]|[à-ü]{4}",
    re.IGNORECASE,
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
    candidates = [encoding] if encoding else ["utf_8", "utf_16", "cp1252"]
    text = from_path(path, cp_isolation=candidates, threshold=float("inf")).best()
    if text is None or (
        not encoding and text.encoding == "cp1252" and _NOT_WESTERN.search(str(text))
    ):
        problem = f"is not {encoding} text" if encoding else "could be in any of several encodings"
        raise UserError(f"{path} {problem}. Save it as UTF-8 (in Excel: CSV UTF-8){remedy}.")
    content = str(text)
    if control := _CONTROL_CHARACTER.search(content):
        line = len(content[: control.end()].splitlines())
        raise UserError(f"{path}, line {line}: remove the control character {control[0]!r}.")
    return content


def as_displayed(text: str) -> str:
    """Removes differences that a reader cannot see but that would change a text's tokens."""
    visible = text.replace("\u200b", "").replace("\ufeff", "").replace("\xad", "")
    return " ".join(unicodedata.normalize("NFC", visible).split())
