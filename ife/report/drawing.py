"""The look that all figures share."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

log = logging.getLogger(__name__)
logging.getLogger("fontTools").setLevel(logging.WARNING)  # or a sweep prints each PDF's glyphs

COLOURS, MARKERS = ("#0072B2", "#D55E00"), ("o", "s")  # safe for colour-blind readers


@contextmanager
def figure_style() -> Iterator[None]:
    with mpl.rc_context(), warnings.catch_warnings():
        # Users' words are not TeX, and journals refuse Type 3 fonts.
        mpl.rcParams.update({"text.parse_math": False, "pdf.fonttype": 42, "font.size": 9})
        mpl.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def add_fonts(figure: Figure) -> None:
    """For the characters that the usual font lacks."""
    texts = figure.findobj(Text)
    usual = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    letters = {ord(c) for text in texts for c in text.get_text() if c.isprintable()}
    if lacking := frozenset(code for code in letters if not usual.get_char_index(code)):
        for text in texts:
            text.set_fontfamily([usual.family_name, *_families_with(lacking)])


@cache
def _families_with(codes: frozenset[int]) -> list[str]:
    manager, lacking, families = font_manager.fontManager, set(codes), []
    # Matplotlib lists the fonts once, and would miss one that was installed for this purpose.
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        with suppress(OSError, RuntimeError, NotImplementedError):
            manager.addfont(path)
    upright = (font for font in manager.ttflist if (font.style, font.weight) == ("normal", 400))
    for font in sorted(upright, key=lambda font: ("Sans" not in font.name, font.name)):
        if lacking and not font.name.startswith("Last Resort") and Path(font.fname).exists():
            has = set(filter(font_manager.get_font(font.fname).get_char_index, lacking))
            families += [font.name] * bool(has)
            lacking -= has
    if lacking:
        example = "".join(map(chr, sorted(lacking)[:5]))
        log.warning("No installed font has %s, so figures show boxes. Install Noto Sans.", example)
    return families


def shortened(name: str) -> str:
    return name if len(name) <= 16 else f"{name[:15]}…"
