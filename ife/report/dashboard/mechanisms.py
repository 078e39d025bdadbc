"""Sets each fine-tuning or vector run beside the concat run of the same model and corpus."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from ife.analysis.agreement import DESIGN_COLUMNS, Agreement
from ife.analysis.fitting import Numbers
from ife.report.dashboard.runs import Run

_SAME = ("corpus.hash", "model.chat_template", "model.quantization", "model.start_token")
# A folder may have been passed on without its trials, or with damaged ones.
_UNUSABLE = (OSError, ValueError, LookupError, TypeError)
_COLUMNS = [
    "run",
    "concat",
    "prime_structure",
    "level",
    "n",
    "r",
    "shuffled_r",
    "shuffled_low",
    "shuffled_high",
]


def agreements(runs: Sequence[Run]) -> pd.DataFrame:
    """`run` and `concat` are indices into `runs`."""
    alike = defaultdict(list)
    for number, run in enumerate(runs):
        if run.summary and "corpus.hash" in run.settings and not run.settings.get("study.where"):
            model = run.record.get("model", {})
            weights = model.get("weights") or model.get("name")  # a server's are not known
            alike[weights, *(run.settings.get(key) or None for key in _SAME)].append(number)
    rows: list[dict[str, Any]] = []
    for numbers in alike.values():
        concats = [n for n in numbers if runs[n].settings["mode.name"] == "concat"]
        concats.sort(key=lambda n: runs[n].settings.get("model.dtype") != "float32")
        others = [n for n in numbers if n not in concats]
        if concats and others:
            with suppress(*_UNUSABLE):
                reference = runs[concats[0]]
                design = pd.read_parquet(
                    reference.folder / "trials.parquet", columns=DESIGN_COLUMNS
                )
                agreement = Agreement(design, _shifts(reference))
                for number in others:
                    with suppress(*_UNUSABLE):
                        found = agreement.compare(_shifts(runs[number]))
                        rows += [{"run": number, "concat": concats[0], **row} for row in found]
    return pd.DataFrame(rows, columns=_COLUMNS)


def _shifts(run: Run) -> Numbers:
    trials = pd.read_parquet(run.folder / "trials.parquet", columns=["logp", "logp_unprimed"])
    shifts: Numbers = (trials["logp"] - trials["logp_unprimed"]).to_numpy()
    return shifts
