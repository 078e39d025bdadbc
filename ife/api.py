"""ife from Python. Every setting has the name and the default that it has in the command."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from types import EllipsisType
from typing import Any, ClassVar, TypeAlias

import numpy as np
import pandas as pd

from ife.backends import model as backend
from ife.modes.concat import Concat
from ife.records import Corpus, Need, Notes, Unit, UserError
from ife.run.config import CONF, build, compose_job, resolved
from ife.run.job import run_job, starting_run
from ife.scoring.scorer import Scorer, Stage, unprimed
from ife.scoring.scores import Scores
from ife.store.store import Store
from ife.studies.analysis import Result, in_folder
from ife.text_file import as_displayed, is_missing

PathName: TypeAlias = str | PathLike[str]
Choice: TypeAlias = str | Mapping[str, Any] | None
"""A name such as "passive", or a mapping with that as its `name` and any settings beside it."""


@dataclass(frozen=True)
class Model:
    """Made by `load_model`. It stays loaded, and serves any number of jobs."""

    settings: dict[str, Any]
    _pinned: backend.Pinned = field(repr=False)
    _loaded: backend.Model = field(repr=False)

    copies_share_work: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return self._pinned.source.name

    def check(self, need: Need) -> None:
        self._pinned.source.check(need)
        places = self._loaded.describe()["hardware"].get("weights_on", ())
        if need >= Need.GRADIENTS and len(places) > 1 and "cpu" in places:
            raise UserError(f"{self.name} is offloaded, so its own weights cannot be trained.")

    def pin(self, need: Need, notes: Notes) -> backend.Pinned:
        return self._pinned._replace(source=self)

    def load(self, need: Need) -> backend.Model:
        return self._loaded


def load_model(
    name: PathName | None = None, /, *, config_dir: PathName | None = None, **settings: Any
) -> Model:
    """`name` is one of the command's models, a hub id or a folder."""
    folders = [CONF, *([Path(config_dir).expanduser()] if config_dir else [])]
    choices = {path.stem for folder in folders for path in folder.glob("model/*.yaml")}
    if name is not None and name not in choices:
        name, settings = "hf", {"name": name, **settings}
    changes = {f"model.{key}": value for key, value in settings.items()}
    config = compose_job({"model": str(name)} if name else {}, changes, config_dir)
    values = resolved(config)["model"]
    pinned = build(config, "model").pin(Need.SCORES, Store(dir=None))
    return Model(values, pinned, pinned.source.load(Need.SCORES))


def score_pairs(model: Model, pairs: Iterable[Any]) -> pd.DataFrame:
    """A row for each prime and target, with the target's `logp` and `logp_unprimed`."""
    if isinstance(pairs, Mapping):
        raise UserError("The pairs are a dict. Give a list of pairs, such as list(pairs.items()).")
    given = pairs.to_dict("records") if isinstance(pairs, pd.DataFrame) else pairs
    table = pd.DataFrame([_pair(*each) for each in enumerate(given)], columns=["prime", "target"])
    if table.empty:
        return table.assign(logp=0.0, logp_unprimed=0.0)
    primed = table[table["prime"] != ""].drop_duplicates().groupby("prime")["target"].agg(tuple)
    stage = Stage(Concat(name="concat"), [Unit(*each) for each in primed.items()])
    no_store = Store(dir=None)
    scorer = Scorer(model.pin(Need.SCORES, no_store), Need.SCORES, no_store, Corpus((), ()))
    scores = Scores([found.rows for found in scorer.score([unprimed(table["target"]), stage])])
    return table.assign(
        logp=scores.logps(table["prime"], table["target"]),
        logp_unprimed=scores.logps("", table["target"]),
    )


def _pair(number: int, pair: Any) -> list[str]:
    if isinstance(pair, Mapping | pd.Series):
        parts = [pair.get("prime"), pair.get("target")]
    else:  # a set has no order, and a string's parts are letters
        parts = list(pair) if isinstance(pair, tuple | list | np.ndarray) else []
    texts = [as_displayed(part) for part in parts if isinstance(part, str)]
    if (
        len(parts) != 2
        or len(texts) != 2
        or not texts[1]
        or any(map(is_missing, filter(None, texts)))
    ):
        raise UserError(f"Pair {number} is {pair!r}. Give a `prime` and a `target`, as text.")
    return texts


def run_experiment(
    model: Model,
    corpus: Choice | pd.DataFrame = None,
    mode: Choice = None,
    optimizer: Choice = None,
    study: Choice = None,
    *,
    experiment: str | None = None,
    config_dir: PathName | None = None,
    seed: int | None = None,
    folder: PathName | None = None,
    store: PathName | EllipsisType | None = ...,
) -> Result:
    """One job, as the command runs it but with no W&B."""
    choices = {"experiment": experiment} if experiment else {}
    settings: dict[str, Any] = {"model": model.settings, "wandb.mode": "disabled"}
    settings |= {} if seed is None else {"seed": seed}
    settings |= {} if store is ... else {"store.dir": store or None}
    frame = None
    if isinstance(corpus, pd.DataFrame):
        corpus = {"path": corpus}
    if isinstance(corpus, Mapping) and isinstance(corpus.get("path"), pd.DataFrame):
        frame, corpus = corpus["path"], {**corpus, "name": "file", "path": "DataFrame"}
    chosen = {"corpus": corpus, "mode": mode, "optimizer": optimizer, "study": study}
    for group, choice in chosen.items():
        given = {"name": choice} if isinstance(choice, str) else dict(choice or {})
        if "name" in given:
            choices[group] = given.pop("name")
        settings |= {f"{group}.{key}": value for key, value in given.items()}
    config = compose_job(choices, settings, config_dir)

    def run_in(place: Path) -> Result:
        with starting_run(config, place) as run:
            return run_job(config, run, model, frame)

    return in_folder(folder, run_in)
