"""Gathers what the page shows. Its script only filters and draws."""

import json
import os
import re
from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from plotly.offline import get_plotlyjs

from ife.analysis.difference import slope_differences
from ife.analysis.fitting import stars
from ife.analysis.results import value_column
from ife.records import UserError
from ife.report.dashboard.figures import comparison_figures
from ife.report.dashboard.mechanisms import agreements
from ife.report.dashboard.runs import Run, read_run
from ife.report.dashboard.table_one import as_latex, table_one
from ife.report.drawing import figure_style
from ife.report.templates import TEMPLATES
from ife.runs.files import write_table
from ife.runs.folder import find_run_folders
from ife.runs.labels import differing_keys, label, mode_name, shown
from ife.runs.sharing import shareable

_TITLE = b"<title>ife dashboard</title>"
_LISTED = re.compile(rb'<meta name="files" content="([\w. -]*)">')
_TABLES = {
    "CSV": "table1.csv",
    "LaTeX": "table1.tex",
    "differences": "differences.csv",
    "agreement": "agreement.csv",
}
_MOST_BASELINES = 24  # every run is compared with each of them, so the page would grow as a square


@dataclass(frozen=True)
class Dashboard:
    page: Path
    files: list[Path]
    table: pd.DataFrame
    statuses: Counter[str]
    has_stimuli: bool
    """Whether a run had a user's own sentences, which the page may quote."""


def write_dashboard(
    folders: Sequence[Path], out: Path, baselines: Sequence[Path] = ()
) -> Dashboard:
    """Also writes its tables beside `out`. The runs are compared with those in `baselines`."""
    if out.suffix.lower() not in (".html", ".htm") or out.name == "report.html":
        raise UserError(f"{out} cannot be the dashboard. Give a name such as dashboard.html.")
    files = {kind: _beside(out, name) for kind, name in _TABLES.items()}
    runs = list(map(read_run, find_run_folders([*baselines, *folders])))
    keys = differing_keys([run.settings for run in runs if run.settings])
    labels = _labels(runs, keys)
    table = table_one(runs, labels)
    differences = _differences(
        runs, table, len(find_run_folders(baselines)) if baselines else len(runs)
    )
    figures = comparison_figures(runs)
    pictures = [f"{name}.{kind}" for name in figures for kind in ("pdf", "png")]
    names = [*_TABLES.values(), *pictures]
    _clear_earlier_dashboard(out, names)
    for name in pictures:
        with figure_style():
            figures[Path(name).stem].savefig(_beside(out, name), dpi=200)
    places = [_place_of(run.folder, out.resolve().parent, [*baselines, *folders]) for run in runs]
    exported = table.assign(folder=[places[run] for run in table["run"]]).drop(columns="run")
    write_table(exported, files["CSV"])
    files["LaTeX"].write_text(as_latex(table), encoding="utf-8")
    agreement = agreements(runs)
    for kind, rows in (
        ("differences", differences),
        ("agreement", agreement.drop(columns="points")),
    ):
        named = {name: [labels[run] for run in rows[name]] for name in rows.columns[:2]}
        write_table(rows.assign(**named), files[kind])

    data = {
        "keys": keys,
        "runs": [_for_page(*each, keys) for each in zip(runs, labels, places, strict=True)],
        "fits": _records(table.drop(columns=["label", "folder"])),
        "differences": _records(differences),
        "agreement": _records(agreement),
    }
    downloads = {
        kind: {"name": path.name, "content": b64encode(path.read_bytes()).decode()}
        for kind, path in files.items()
    }
    template = TEMPLATES.get_template("dashboard/page.html")
    page = template.render(data=data, downloads=downloads, names=names, plotly=get_plotlyjs())
    out.write_text(page, encoding="utf-8")
    statuses = Counter(run.status for run in runs)
    has_stimuli = not all(run.record.get("corpus", {}).get("is_built_in") for run in runs)
    written = [out, *(_beside(out, name) for name in names)]
    return Dashboard(out, written, exported, statuses, has_stimuli)


def _beside(page: Path, name: str) -> Path:
    return page.with_name(f"{page.stem}-{name}")


def _clear_earlier_dashboard(page: Path, names: Sequence[str]) -> None:
    """A page lists the files that were written with it. No other file is replaced."""
    earlier = []
    if page.is_file() and _TITLE in (content := page.read_bytes()):
        listed = _LISTED.search(content)
        own = listed[1].decode().split() if listed else _TABLES.values()
        earlier = [page, *(_beside(page, name) for name in own)]
    for path in (page, *(_beside(page, name) for name in names)):
        if os.path.lexists(path) and path not in earlier:
            raise UserError(f"{path} is not from a dashboard, and would be replaced. Move it.")
    page.parent.mkdir(parents=True, exist_ok=True)
    for path in earlier[1:]:
        path.unlink(missing_ok=True)


def _place_of(run: Path, page: Path, searched: Sequence[Path]) -> str:
    """Below the page or a searched folder, so that no name of the author's shows."""
    for top in (page, *(folder.resolve() for folder in searched)):
        if run.is_relative_to(top) and not Path.home().parent.is_relative_to(top):
            return run.relative_to(top).as_posix() if run != top else shareable(str(run))
    return run.name


def _labels(runs: Sequence[Run], keys: Sequence[str]) -> list[str]:
    seen: Counter[str] = Counter()
    labels = []
    for run in runs:
        text = label(run.settings, keys) or run.folder.name
        seen[text] += 1
        labels.append(text if seen[text] == 1 else f"{text} ({seen[text]})")
    return labels


def _differences(runs: Sequence[Run], table: pd.DataFrame, candidates: int) -> pd.DataFrame:
    baselines = [number for number in table["run"].unique() if number < candidates]
    groups = [run.groups for run in runs]
    parts = [
        slope_differences(groups, value_column(*line), baselines[:_MOST_BASELINES]).assign(
            statistic=line[0], condition=line[1]
        )
        for line in table[["statistic", "condition"]].drop_duplicates().itertuples(index=False)
    ]
    columns = [
        "run",
        "baseline",
        "statistic",
        "condition",
        "difference",
        "se",
        "ci_low",
        "ci_high",
        "p",
    ]
    differences = pd.concat([pd.DataFrame(), *parts]).reindex(columns=columns)
    x_axes = pd.Series([run.record.get("axes", {}).get("x") for run in runs])
    differences = differences[differences["run"].map(x_axes) == differences["baseline"].map(x_axes)]
    return differences.assign(stars=differences["p"].map(stars))


def _for_page(run: Run, name: str, folder: str, keys: Sequence[str]) -> dict[str, Any]:
    settings = run.settings
    return {
        "label": name,
        "folder": folder,
        "status": run.status,
        "words": run.words,
        "settings": {key: shown(settings[key]) for key in keys if key in settings},
        "model": label(
            settings,
            [key for key in dict.fromkeys(["model.name", *keys]) if key.startswith("model.")],
        ),
        "parameters": settings.get("model.parameters"),
        "mode": mode_name(settings),
        "corpus": settings.get("corpus.name"),
        "measured": next(iter(run.record.get("corpus", {}).get("structures", [])), None),
        "axes": run.record.get("axes"),
        "panels": [
            panel._asdict() | {"cells": _records(panel.cells, index=True)} for panel in run.panels
        ],
        "groups": _records(run.groups),
        **{
            key: run.record.get(key)
            for key in ("priming_effect", "sinclair_effect", "accuracy", "prime_loss", "drift")
        },
    }


def _records(table: pd.DataFrame, index: bool = False) -> Any:
    return json.loads(table.to_json(orient="split", index=index, double_precision=6))
