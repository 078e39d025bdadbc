"""The paper's Table 1 for a set of runs, beside the paper's own figures."""

from collections.abc import Sequence
from importlib.resources import files

import pandas as pd

from ife.analysis.fitting import stars
from ife.report.dashboard.runs import Run
from ife.report.text import interval
from ife.runs.labels import Settings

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
        for fit in run.fits.to_dict("records"):
            row = {"run": number, "label": labels[number], **fit, "stars": stars(fit["p"])}
            if fit["statistic"] == "published":
                row |= reported.get((*_study(run.settings), fit["condition"]), {})
            rows.append(row | {"folder": str(run.folder)})
    last = ["stars", *_PAPER_COLUMNS, "folder"]
    first = ["run", "label", "statistic", "condition"]
    columns = dict.fromkeys([*first, *(key for row in rows for key in row if key not in last)])
    return pd.DataFrame(rows, columns=[*columns, *last])


def as_latex(table: pd.DataFrame) -> str:
    """A booktabs table for each statistic that a paper would print, the deciding ones first."""
    lines = [r"% Needs \usepackage{booktabs}. Intervals are 95%."]
    for statistic in ("controlled", "net", "published", "adjusted"):
        rows = table[table["statistic"] == statistic]
        if rows.empty:
            continue
        head = ["Run", "Condition", "Slope", "Interval", "Intercept", "$R^2$", "RMSE"]
        if with_paper := rows["paper_slope"].notna().any():
            head += ["Paper's slope", "Paper's intercept"]
        lines += [
            "",
            f"% The {statistic} statistic",
            rf"\begin{{tabular}}{{lll{'r' * (len(head) - 3)}}}",
        ]
        lines += [r"\toprule", _latex_row(head), r"\midrule"]
        for row, repeats in zip(rows.itertuples(), rows["run"].duplicated(), strict=True):
            numbers = [row.intercept, row.r2, row.rmse]
            numbers += [row.paper_slope, row.paper_intercept] if with_paper else []
            cells = [
                "" if repeats else row.label.translate(_LATEX_SPECIALS),
                row.condition.translate(_LATEX_SPECIALS),
                f"${row.slope:+.3f}^{{{row.stars}}}$",
                f"${interval(row.ci_low, row.ci_high)}$",
                *("" if pd.isna(number) else f"${number:.3f}$" for number in numbers),
            ]
            lines.append(_latex_row(cells))
        lines += [r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def _latex_row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _study(settings: Settings) -> tuple[str, str, str]:
    """The model, study and corpus, as paper.csv names them."""
    model, study = str(settings.get("model.id")), settings["mode.name"]
    for organisation in _ORGANISATIONS:
        model = model.removeprefix(organisation)
    if all(settings.get(key) == value for key, value in _PAPERS_RECIPE.items()):
        study = settings["mode.penalty"]
    if any(map(settings.get, _NOT_IN_THE_PAPER)) or settings.get("corpus.primes_in_a_row", 1) > 1:
        study = "another"
    return model, study, settings.get("corpus.name", "")
