"""Gathers what the page shows. Its script only filters and draws."""

import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
from plotly.offline import get_plotlyjs

from ife.records import UserError
from ife.report.dashboard.differences import difference_table
from ife.report.dashboard.figures import COLOURS, comparison_figures
from ife.report.dashboard.mechanisms import agreements
from ife.report.dashboard.runs import DAMAGE, Run, read_run
from ife.report.dashboard.sweeps import sweep_axes
from ife.report.dashboard.table_one import RESULTS, as_latex, latex_tables, table_one, tidy_table
from ife.report.drawing import figure_style
from ife.report.templates import TEMPLATES
from ife.runs.files import write_table
from ife.runs.folder import find_run_folders
from ife.runs.labels import differing_keys, label, shown
from ife.runs.sharing import shareable
from ife.text_file import CELL_START, FORMULA

_TITLE = b"<title>ife dashboard</title>"
_LISTED = re.compile(rb'<meta name="files" content="([\w. -]*)">')
_UNLISTED = ("table1.csv", "table1.tex", "differences.csv", "agreement.csv")  # by version 0.2
_MOST_BASELINES = 24  # every run is compared with each of them, so the page would grow as a square


@dataclass(frozen=True)
class Dashboard:
    page: Path
    files: list[Path]
    table: pd.DataFrame
    tidy: pd.DataFrame
    statuses: Counter[str]
    has_stimuli: bool
    """Whether a run had a user's own sentences, which the page may quote."""


def write_dashboard(
    folders: Sequence[Path], out: Path, baselines: Sequence[Path] = (), with_figures: bool = True
) -> Dashboard:
    """Its tables and figures go beside `out`. The runs are compared with those in `baselines`."""
    if out.suffix.lower() not in (".html", ".htm") or out.name == "report.html":
        raise UserError(f"{out} cannot be the dashboard. Give a name such as dashboard.html.")
    searched, home = [folder.resolve() for folder in (*baselines, *folders)], out.resolve().parent
    runs = list(map(read_run, find_run_folders([*baselines, *folders])))
    keys = differing_keys([run.settings for run in runs if run.settings])
    labels = _labels(runs, keys)
    places = [_place_of(run.folder, home, searched) for run in runs]
    of_priming = {
        n: r.settings for n, r in enumerate(runs) if r.settings.get("study.name") == "priming"
    }
    axes = sweep_axes(of_priming, keys)
    fits, agreement = table_one(runs, labels), agreements(runs)
    latex = latex_tables(runs, fits)
    named = len(find_run_folders(baselines)) if baselines else len(runs)
    candidates = [number for number, run in enumerate(runs[:named]) if run.summary]
    differences = difference_table(runs, candidates[:_MOST_BASELINES])

    def with_folder(table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(folder=[places[run] for run in table["run"]]).drop(columns="run")

    def with_labels(table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(
            **{name: [labels[n] for n in table[name]] for name in table.columns[:2]}
        )

    contents: dict[str, Any] = {
        "table1.csv": with_folder(fits),
        "table1.tex": as_latex(latex),
        "differences.csv": with_labels(differences),
        "agreement.csv": with_labels(agreement),
        "runs.csv": with_folder(tidy_table(runs, labels, fits)),
    }
    with figure_style():
        figures = comparison_figures(runs, labels, axes) if with_figures else {}
    contents |= {f"{name}.{kind}": figures[name] for name in figures for kind in ("png", "pdf")}
    data = {
        "keys": keys,
        "runs": [
            _for_page(run, keys)
            | {"label": name, "folder": place, "link": _link(run, home, searched)}
            for run, name, place in zip(runs, labels, places, strict=True)
        ],
        "fits": _records(fits.drop(columns="label")),
        "differences": _records(differences.drop(columns="se")),
        "agreement": _records(agreement),
        "axes": axes,
        "latex": latex,
        "results": RESULTS,
        "colours": COLOURS,
        "damage": DAMAGE,
        "formula": CELL_START + FORMULA,
    }
    template = TEMPLATES.get_template("dashboard/page.html")
    names = [key for key in ("model.name", "mode.name", "corpus.name") if key not in keys]
    known = [run.settings for run in runs if run.settings]
    common = [str(known[0][key]) for key in names if known and all(key in run for run in known)]
    page = template.render(data=data, names=contents, common=common, plotly=get_plotlyjs())

    _clear_earlier_dashboard(out, list(contents))
    out.write_text(page, encoding="utf-8")  # first, since it lists the others
    for name, content in contents.items():
        if isinstance(content, pd.DataFrame):
            write_table(content, _beside(out, name))
        elif isinstance(content, str):
            _beside(out, name).write_text(content, encoding="utf-8")
        else:
            with figure_style():
                content.savefig(_beside(out, name), dpi=200)
            content.set_layout_engine("none")  # laid out once, for both formats
    return Dashboard(
        page=out,
        files=[out, *(_beside(out, name) for name in contents)],
        table=contents["table1.csv"],
        tidy=contents["runs.csv"],
        statuses=Counter(run.status for run in runs),
        has_stimuli=not all(run.record.get("corpus", {}).get("is_built_in") for run in runs),
    )


def _beside(page: Path, name: str) -> Path:
    return page.with_name(f"{page.stem}-{name}")


def _clear_earlier_dashboard(page: Path, names: Sequence[str]) -> None:
    """A page lists the files that were written with it. No other file is replaced."""
    earlier = []
    if page.is_file() and _TITLE in (content := page.read_bytes()):
        listed = _LISTED.search(content)
        own = listed[1].decode().split() if listed else _UNLISTED
        earlier = [page, *(_beside(page, name) for name in own)]
    for path in (page, *(_beside(page, name) for name in names)):
        if os.path.lexists(path) and path not in earlier:
            raise UserError(f"{path} is not from a dashboard, and would be replaced. Move it.")
    page.parent.mkdir(parents=True, exist_ok=True)
    for path in earlier[1:]:
        path.unlink(missing_ok=True)


def _is_below(path: Path, top: Path) -> bool:
    """And so that the way down from `top` names nobody's home."""
    return (
        path.is_relative_to(top)
        and not Path.home().parent.is_relative_to(top)
        and Path.home().name not in path.relative_to(top).parts
    )


def _place_of(run: Path, page: Path, searched: Sequence[Path]) -> str:
    """Below the page or a searched folder, so that no name of the author's shows."""
    tops = [top for top in (page, *searched) if _is_below(run, top)]
    return run.relative_to(tops[0]).as_posix() if tops and run != tops[0] else shareable(str(run))


def _link(run: Run, page: Path, searched: Sequence[Path]) -> str | None:
    """A link from afar would name the folders between, so there is none."""
    report = run.folder / "report.html"
    tops = page, Path.cwd(), *searched
    if report.is_file() and any(_is_below(report, t) and page.is_relative_to(t) for t in tops):
        return "./" + quote(Path(os.path.relpath(report, page)).as_posix())
    return None


def _labels(runs: Sequence[Run], keys: Sequence[str]) -> list[str]:
    seen: Counter[str] = Counter()
    labels = []
    for run in runs:
        text = label(run.settings, keys) or run.folder.name
        seen[text] += 1
        labels.append(text if seen[text] == 1 else f"{text} ({seen[text]})")
    return labels


def _for_page(run: Run, keys: Sequence[str]) -> dict[str, Any]:
    settings = run.settings
    # No mode and no question of the analysis changes a verb's bias.
    of_biases = [key for key in keys if not key.startswith(("mode.", "optimizer.", "study."))]
    return run.summary | {
        "status": run.status,
        "words": run.words,
        "settings": {key: shown(settings[key]) for key in keys if key in settings},
        "structures": run.structures,
        "corpus": settings.get("corpus.hash"),
        "unprimed": label(settings, list(dict.fromkeys(["model.name", "corpus.name", *of_biases]))),
        "has_norms": "norms" in run.record,
        "has_report": (run.folder / "report.html").is_file(),
        "panels": [
            panel._asdict() | {"cells": _records(panel.cells, index=True)} for panel in run.panels
        ],
        "groups": _records(run.groups),
        "by_factor": _records(run.by_factor),
    }


def _records(table: pd.DataFrame, index: bool = False) -> Any:
    return json.loads(table.to_json(orient="split", index=index, double_precision=6))
