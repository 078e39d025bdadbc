"""The tables of a set of runs: the paper's Table 1, beside its own figures, and a tidy one."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any, NamedTuple

import pandas as pd

from ife.analysis.fitting import stars
from ife.report.dashboard.runs import Run
from ife.report.text import interval
from ife.runs.labels import Settings, shown

_ORGANISATIONS = ("openai-community/", "meta-llama/")
_PAPERS_RECIPE = {
    "mode.update": "full",
    "mode.steps": 10,
    "mode.penalty_weight": 0.8,
    "optimizer.name": "adam",
    "optimizer.lr": 1e-5,
}
_NOT_IN_THE_PAPER = (
    "model.revision",
    "model.digest",
    "study.where",
    "model.quantization",
    "model.chat_template",
    "corpus.fillers",
    "corpus.shared",
    "study.norms",
)
_PAPER_COLUMNS = ["paper_slope", "paper_intercept", "paper_r2", "paper_rmse"]
RESULTS = (
    *("verdict", "verdict_net", "decides", "bound", "priming", "priming_ci_low", "priming_ci_high"),
    *("prime_loss_before", "prime_loss_after", "drift"),
)
_FIT = ["statistic", "condition", "slope", "ci_low", "ci_high", "p"]
_LATEX_SPECIALS = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "*": "{*}",
        "\n": " ",
    }
)


def table_one(runs: Sequence[Run], labels: Sequence[str]) -> pd.DataFrame:
    """A row for each run, statistic and condition. `run` is an index into `runs`."""
    with (files(__package__) / "paper.csv").open() as source:
        paper = pd.read_csv(source, comment="#", index_col=[0, 1, 2, 3]).add_prefix("paper_")
    reported = paper.to_dict("index")
    rows = []
    for number, run in enumerate(runs):
        for fit in run.lines:
            row = {"run": number, "label": labels[number], **fit, "stars": stars(fit["p"])}
            if fit["statistic"] == "published":
                row |= reported.get((*_study(run.settings), fit["condition"]), {})
            rows.append(row)
    last = ["stars", *_PAPER_COLUMNS]
    first = ["run", "label", "statistic", "condition"]
    columns = dict.fromkeys([*first, *(key for row in rows for key in row if key not in last)])
    return pd.DataFrame(rows, columns=[*columns, *last])


def tidy_table(runs: Sequence[Run], labels: Sequence[str], fits: pd.DataFrame) -> pd.DataFrame:
    """A row for each fit, with its run's settings and results. A run with no fit has one row."""
    settings = pd.DataFrame([run.settings for run in runs], dtype=object)
    for key, values in settings.items():
        if len({type(value) for value in values.dropna()} - {int}) > 1 or str in map(type, values):
            settings[key] = values.map(shown, na_action="ignore")  # a column holds one type
    results = pd.DataFrame([run.summary for run in runs], columns=RESULTS)
    first = pd.DataFrame({"label": labels, "status": [run.status for run in runs]})
    table = pd.concat([first, settings.infer_objects(), results], axis=1)
    return (
        table.rename_axis("run")
        .reset_index()
        .merge(fits.reindex(columns=["run", *_FIT]), "left", "run")
    )


class LatexTable(NamedTuple):
    """The page joins the same parts, with only the rows of the runs that it shows."""

    head: str
    rows: dict[int, str]
    foot: str


def latex_tables(runs: Sequence[Run], table: pd.DataFrame) -> dict[str, LatexTable]:
    by_statistic: dict[str, dict[int, list[Any]]] = {}
    for row in table.itertuples():
        by_statistic.setdefault(row.statistic, {}).setdefault(row.run, []).append(row)
    return {name: _latex_table(name, fits, runs) for name, fits in by_statistic.items()}


def as_latex(tables: dict[str, LatexTable]) -> str:
    """The statistics that a paper would print, the deciding ones first."""
    names = [name for name in ("controlled", "net", "published", "adjusted") if name in tables]
    return "".join(
        t.head + "".join(t.rows.values()) + t.foot for t in map(tables.__getitem__, names)
    )


def _latex_table(statistic: str, fits: dict[int, list[Any]], runs: Sequence[Run]) -> LatexTable:
    """As wide as the text. A run's label has a line of its own, so it may be long."""
    with_paper = any(pd.notna(row.paper_slope) for rows in fits.values() for row in rows)
    names = ["Condition", "Slope", r"95\% interval", "Intercept", "$R^2$", "RMSE"]
    above = rf"\multicolumn{{6}}{{@{{}}l}}{{Statistic: {statistic.translate(_LATEX_SPECIALS)}}}"
    names += ["Slope", "Intercept"] * with_paper
    head = [
        r"% Needs \usepackage{booktabs}. Stars: + 0.1, * 0.05, ** 0.01, *** 0.001, **** 0.0001.",
        r"{\footnotesize\setlength{\tabcolsep}{2pt}\noindent",
        r"\begin{tabular*}{\linewidth}{@{\extracolsep{\fill}}ll" + "r" * len(names[2:]) + "@{}}",
        r"\toprule",
        _latex_row([above, *[r"\multicolumn{2}{r@{}}{Zhou et al.\ (2025)}"] * with_paper]),
        _latex_row(names),
    ]
    parts = {}
    for number, rows in fits.items():
        summary, title = runs[number].summary, rows[0].label
        if statistic == summary["decides"]:
            title += f": {summary['verdict']}" + " (earlier rule)" * summary["is_earlier"]
        title = title.translate(_LATEX_SPECIALS)
        # With no width of its own, it does not stretch a column.
        box = rf"\makebox[0pt][l]{{\parbox[t]{{\linewidth}}{{\raggedright {title}\strut}}}}"
        lines = [r"\midrule", _latex_row([box])]
        for row in rows:
            numbers = [row.intercept, row.r2, row.rmse]
            numbers += [row.paper_slope, row.paper_intercept] * with_paper
            cells = [
                row.condition.translate(_LATEX_SPECIALS),
                f"${row.slope:+.3f}^{{{row.stars}}}$",
                f"${interval(row.ci_low, row.ci_high)}$",
                *("" if pd.isna(number) else f"${number:.3f}$" for number in numbers),
            ]
            lines.append(_latex_row(cells))
        parts[int(number)] = "\n".join([*lines, ""])
    return LatexTable(
        "\n".join([*head, ""]), parts, "\\bottomrule\n\\end{tabular*}\\par\\medskip}\n\n"
    )


def _latex_row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _study(settings: Settings) -> tuple[str, str, str]:
    """The model, study and corpus, as paper.csv names them."""
    model, study = str(settings.get("model.id")), settings["mode.name"]
    for organisation in _ORGANISATIONS:
        model = model.removeprefix(organisation)
    if all(settings.get(key) == value for key, value in _PAPERS_RECIPE.items()):
        study = settings["mode.penalty"]
    is_changed = (
        any(map(settings.get, _NOT_IN_THE_PAPER)) or settings.get("corpus.design") != "paper"
    )
    if is_changed or settings.get("corpus.primes_in_a_row", 1) > 1:
        study = "another"
    return model, study, settings.get("corpus.name", "")
