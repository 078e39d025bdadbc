"""One self-contained HTML page for a run."""

from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from ife.analysis.results import Results
from ife.report.text import (
    adaptation_words,
    readable_fits,
    readable_regressions,
    readable_resampling,
)

TEMPLATES = Environment(
    loader=PackageLoader("ife.report", "."), autoescape=True, undefined=StrictUndefined
)


def render_page(
    results: Results, title: str, figures: Mapping[str, Path], record: Mapping[str, Any]
) -> str:
    """`record` is the content of run.json."""
    sections = ("model", "mode", "corpus", "scoring", "hardware", "versions", "config")
    details = pd.json_normalize({name: record[name] for name in sections}).iloc[0]
    groups = results.groups.sort_values("bias").rename(columns=lambda name: name.replace("_", " "))
    return TEMPLATES.get_template("page.html").render(
        title=title,
        results=results,
        fits=readable_fits(results),
        resampling=readable_resampling(results),
        regressions=readable_regressions(results),
        adaptation=adaptation_words(record),
        groups=groups,
        figures={name: b64encode(path.read_bytes()).decode() for name, path in figures.items()},
        details=details.dropna().to_dict(),
    )
