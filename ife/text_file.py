"""Turns a user's file into text."""

import re
import unicodedata
from pathlib import Path

from charset_normalizer import from_path

from ife.records import UserError

_MAX_BYTES = 1 << 30
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")


def read_text(path: Path) -> str:
    """Unicode only: a guess between legacy code pages could change the words that are scored."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise UserError(f"{path} is larger than the limit of 1 GiB. Split it.")
        text = from_path(path, cp_isolation=["utf_8", "utf_16"], threshold=float("inf")).best()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if text is None:
        raise UserError(f"{path} is not Unicode text. Save it as UTF-8 (in Excel: CSV UTF-8).")
    content = str(text)
    if control := _CONTROL_CHARACTER.search(content):
        line = len(content[: control.end()].splitlines())
        raise UserError(f"{path}, line {line}: remove the control character {control[0]!r}.")
    return content


def as_displayed(text: str) -> str:
    """Removes differences that a reader cannot see but that would change a text's tokens."""
    visible = text.replace("\u200b", "").replace("\ufeff", "").replace("\xad", "")
    return " ".join(unicodedata.normalize("NFC", visible).split())
