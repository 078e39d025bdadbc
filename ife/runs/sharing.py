"""Takes out of a run's record what would tell of its author or their machine."""

import re
from hashlib import sha256
from pathlib import PureWindowsPath
from typing import Any

from ife.text_file import looks_like_sentence

_ROOT = r"(?:~[\w.-]*|\.\.|[A-Za-z]:|\\)?[/\\]"
_IS_PATH = re.compile(rf"{_ROOT}\S")
# A folder's name may hold spaces, but not the punctuation that ends a path in a sentence.
_FOLDERS = re.compile(
    rf"""(?<![\w:/.}}]){_ROOT}+(?:(?!\s)(?:(?!\. )[^/\\\n:,'"])+(?<!\s)[/\\]+)+"""
)
_HOME = re.compile(r"(?:/home|/Users|[A-Za-z]:\\Users)[/\\][^/\\]+[/\\]?")
_PRIVATE_HOST = re.compile(r"(https?://)(?!(?:api\.openai\.com|huggingface\.co)/)[^/\s]+")
_QUOTED = re.compile(r"""(['"])(.*?)\1""")


def shareable(value: Any, key: str = "") -> Any:
    """A path keeps its last name, an address loses its host, and a condition its sentences."""
    if isinstance(value, dict):
        return {name: shareable(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(shareable, value))
    if not isinstance(value, str):
        return value
    if key in ("where", "study.where"):
        value = _QUOTED.sub(_unless_sentence, value)
    if _IS_PATH.match(value) and key != "error":
        return "~" if _HOME.fullmatch(value) else PureWindowsPath(value).name
    return _FOLDERS.sub("", _PRIVATE_HOST.sub(r"\1server", value))


def _unless_sentence(quoted: re.Match[str]) -> str:
    code = sha256(quoted[2].encode()).hexdigest()[:6]
    return f"<sentence {code}>" if looks_like_sentence(quoted[2]) else quoted[0]
