"""ife from Python. Every setting has the name and the default that it has in the command."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import pandas as pd
from matplotlib.figure import Figure
from pydantic import ValidationError

from ife.backends.resident import ResidentModel
from ife.modes.concat import Concat
from ife.modes.unprimed import Unprimed
from ife.pipeline.job import Job
from ife.pipeline.run_record import recording
from ife.pipeline.scores import Scores
from ife.pipeline.scoring import score_stages
from ife.pipeline.share import Stage
from ife.pipeline.stages import on_their_own
from ife.presets import choices, class_of, preset
from ife.records import Need, Unit, UserError, explain_invalid
from ife.report.findings import Findings
from ife.report.run_settings import title_of
from ife.report.tracking import Tracking
from ife.store.store import DEFAULT_DIR, Store
from ife.text_file import as_displayed

PathName: TypeAlias = str | PathLike[str]
Choice: TypeAlias = str | Mapping[str, Any]
"""A name such as "passive", or a mapping with that as its `name` and any settings beside it."""


@dataclass(frozen=True)
class Model:
    """Made by `load_model`."""

    settings: dict[str, Any]
    _resident: ResidentModel = field(repr=False)


@dataclass(frozen=True)
class Result:
    """Made by `run_experiment`. Printing it gives the command's summary."""

    folder: Path
    """A run folder, which the dashboard reads. Unless you named it, it goes with this object."""
    record: dict[str, Any]
    """The content of run.json."""
    _findings: Findings
    _scratch: TemporaryDirectory[str] | None

    def __repr__(self) -> str:
        return self._findings.summary

    def table(self, name: str) -> pd.DataFrame:
        """Any table of a run folder, named as its file is: "primes", "words", "probes"..."""
        if name in self._findings.tables:
            return self._findings.tables[name].copy()
        on_disk = [path.stem for path in self.folder.glob("*.parquet")]
        if name not in on_disk:
            names = ", ".join(sorted([*self._findings.tables, *on_disk]))
            raise UserError(f"This run has no table '{name}'. Choose from {names}.")
        return pd.read_parquet(self.folder / f"{name}.parquet")

    @cached_property
    def trials(self) -> pd.DataFrame:
        return self.table("trials")

    @cached_property
    def groups(self) -> pd.DataFrame:
        return self.table("groups")

    @cached_property
    def fits(self) -> pd.DataFrame:
        return self.table("fits")

    @cached_property
    def figures(self) -> dict[str, Figure]:
        title = title_of(self.record)
        return {name: self._findings.figure(name, title) for name in self._findings.drawings}


def load_model(name: PathName = "gpt2", /, **settings: Any) -> Model:
    """`name` is one of the command's models, a hub id or a folder."""
    is_shipped = isinstance(name, str) and name in choices("model")
    values = (
        preset("model", str(name)) if is_shipped else preset("model", "hf") | {"name": str(name)}
    )
    values |= settings
    return Model(values, ResidentModel(_built("model", values), Need.SCORES, Store(dir=None)))


def score_pairs(model: Model, pairs: Iterable[tuple[str, str]]) -> pd.DataFrame:
    """A row for each prime and target, with the target's `logp` and `logp_unprimed`."""
    if isinstance(pairs, pd.DataFrame):
        pairs = pairs.reindex(columns=["prime", "target"]).itertuples(index=False)
    rows = []
    for number, pair in enumerate(pairs):
        texts = (
            [] if isinstance(pair, str) else [as_displayed(t) for t in pair if isinstance(t, str)]
        )
        if len(texts) != 2 or len(pair) != 2 or not texts[1]:
            raise UserError(f"Pair {number} is {pair!r}. Give a `prime` and a `target`, as text.")
        rows.append(texts)
    table = pd.DataFrame(rows, columns=["prime", "target"])
    if not rows:
        return table.assign(logp=0.0, logp_unprimed=0.0)
    primed = table[table["prime"] != ""].drop_duplicates().groupby("prime")["target"].agg(tuple)
    units = [Unit(prime, targets) for prime, targets in primed.items()]
    stages = [on_their_own(Unprimed(), table["target"]), Stage(Concat(), units)]
    found, _ = score_stages(stages, model._resident, Store(dir=None))
    scores = Scores([each.rows for each in found])
    return table.assign(
        logp=scores.logps(table["prime"], table["target"]),
        logp_unprimed=scores.logps("", table["target"]),
    )


def run_experiment(
    model: Model,
    corpus: Choice = "pronoun",
    mode: Choice = "concat",
    optimizer: Choice = "adam",
    study: Choice = "priming",
    *,
    seed: int = 0,
    folder: PathName | None = None,
    store: PathName | None = DEFAULT_DIR,
) -> Result:
    """One job, as the command runs it but with no W&B."""
    config: dict[str, Any] = {"seed": seed, "model": model.settings}
    built: dict[str, Any] = {}
    chosen = {"corpus": corpus, "optimizer": optimizer, "mode": mode, "study": study}
    for group, choice in chosen.items():
        given = {"name": choice} if isinstance(choice, str) else dict(choice)
        values = preset(group, given.pop("name", ""))
        # What Hydra would fill in from the top level.
        shared = [name for name in ("seed", "optimizer") if name in class_of(values).model_fields]
        given = {key: str(v) if isinstance(v, PathLike) else v for key, v in given.items()}
        config[group] = values | {name: config[name] for name in shared} | given
        built[group] = _built(group, config[group] | {n: built[n] for n in shared if n in built})

    scratch = None if folder else TemporaryDirectory(prefix="ife-")
    place = Path(scratch.name if scratch else folder or "").expanduser()
    with recording(place, config) as record:
        job = Job(
            title_of(record.content),
            built["study"],
            built["corpus"],
            model._resident,
            built["mode"],
            Store(dir=Path(store) if store else None),
            Tracking(mode="disabled", project="", entity=None, group=None),
            seed,
        )
        findings = job.run(place, record)
    return Result(place, record.content, findings, scratch)


def _built(group: str, values: dict[str, Any]) -> Any:
    try:
        return class_of(values)(**{key: v for key, v in values.items() if key != "_target_"})
    except ValidationError as error:
        raise UserError(explain_invalid(group, error)) from None
