"""The look that all figures share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib as mpl

COLOURS, MARKERS = ("#0072B2", "#D55E00"), ("o", "s")  # safe for colour-blind readers


@contextmanager
def figure_style() -> Iterator[None]:
    with mpl.rc_context(), warnings.catch_warnings():
        # Users' words are not TeX, and journals refuse Type 3 fonts.
        mpl.rcParams.update({"text.parse_math": False, "pdf.fonttype": 42, "font.size": 9})
        mpl.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def shortened(name: str) -> str:
    return name if len(name) <= 16 else f"{name[:15]}…"
