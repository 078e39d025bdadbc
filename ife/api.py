"""ife from Python. Every setting has the name and the default that it has in the command."""

import sys
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from types import EllipsisType
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
lazy from torch import nn
lazy from transformers import PreTrainedTokenizerBase

from ife.backends import model as backend
from ife.modes.concat import Concat
from ife.records import Corpus, Need, Notes, Unit, UserError
from ife.run.arguments import PATH, checking
from ife.run.config import CONF, build, compose_job, resolved
from ife.run.job import run_job, starting_run
from ife.scoring.scorer import Scorer, Stage, unprimed
from ife.scoring.scores import Scores
from ife.scoring.segments import tokens_of, word_segments
from ife.store.store import Store
from ife.studies.analysis import Result, in_folder
from ife.text_file import as_displayed, is_missing
lazy from ife.backends.hf.in_memory import InMemoryModel, apart_from_training, unwrapped

type PathName = str | PathLike[str]
type Choice = str | Mapping[str, Any] | None
"""A name such as "passive", or a mapping with that as its `name` and any settings beside it."""

_CHOICE = (str, Mapping), "a name, or a dict of settings"
_PLACING = ("device", "device_map", "max_memory", "offload_dir", "quantization")


@dataclass(frozen=True)
class Model:
    """Made by `load_model`. It stays loaded, and serves any number of jobs."""

    settings: dict[str, Any]
    _source: backend.ModelSource = field(repr=False)

    @property
    def name(self) -> str:
        return self._source.name


_MODEL = Model, "what ife.load_model returns"


@dataclass(frozen=True)
class _Loaded:
    """A model that ife has read itself, so that nothing else can change it."""

    _pinned: backend.Pinned
    _loaded: backend.Model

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


@checking(config_dir=PATH)
def load_model(
    name: PathName | nn.Module | None = None,
    /,
    *,
    tokenizer: Any = None,
    config_dir: PathName | None = None,
    **settings: Any,
) -> Model:
    """`name` is one of the command's models, a hub id or a folder.

    It may also be a transformers or peft model, with its `tokenizer`. That stays the caller's own:
    ife leaves it as it is, sees any later change to it, and stores none of its scores.
    """
    if not isinstance(name, str | PathLike | None):
        return _in_memory(name, tokenizer, settings)
    if tokenizer is not None:
        raise UserError("`tokenizer` is for a model in memory. This one has its own: leave it out.")
    folders = [CONF, *([Path(config_dir).expanduser()] if config_dir else [])]
    choices = {path.stem for folder in folders for path in folder.glob("model/*.yaml")}
    if name is not None and name not in choices:
        name, settings = "hf", {"name": name, **settings}
    values, source = _model_settings(name, settings, config_dir)
    with _apart_from_training():
        pinned = source.pin(Need.SCORES, Store(dir=None))
        return Model(values, _Loaded(pinned, pinned.source.load(Need.SCORES)))


def _in_memory(network: Any, tokenizer: Any, settings: Mapping[str, Any]) -> Model:
    base = unwrapped(network)
    if not isinstance(tokenizer, PreTrainedTokenizerBase):
        raise UserError("A model in memory needs its transformers tokenizer. Add tokenizer=...")
    if placing := [key for key in _PLACING if key in settings]:
        raise UserError(
            f"A model in memory runs where it is, and as it is. Leave out {placing[0]}."
        )
    name = base.name_or_path or type(base).__name__
    values, checked = _model_settings("hf", {"name": name, **settings})
    source = InMemoryModel(checked, network, tokenizer)
    with _apart_from_training():
        source.load(Need.SCORES)  # so that one which cannot be scored is refused now
    return Model(values, source)


def _model_settings(
    choice: PathName | None, settings: Mapping[str, Any], config_dir: PathName | None = None
) -> tuple[dict[str, Any], Any]:
    changes = {f"model.{key}": value for key, value in settings.items()}
    config = compose_job({"model": str(choice)} if choice else {}, changes, config_dir)
    return resolved(config)["model"], build(config, "model")


def _apart_from_training() -> AbstractContextManager[None]:
    if "torch" not in sys.modules:  # a served model needs none
        return nullcontext()
    return apart_from_training()


@checking(model=_MODEL, pairs=(Iterable, "a list or a DataFrame"), by=(str, "a unit's name"))
def score_pairs(
    model: Model, pairs: Iterable[Any], by: Literal["sentence", "word", "token"] = "sentence"
) -> pd.DataFrame:
    """Each target's `logp` and `logp_unprimed`, in a row for each sentence, word or token.

    Pairs are tuples, records or a DataFrame. Their other columns, and an index, are kept.
    """
    if by not in ("sentence", "word", "token"):
        raise UserError(f"There is no by={by!r}. Choose from sentence, word, token.")
    table = _table_of(pairs)
    added = [] if by == "sentence" else ["number", by]
    if taken := [name for name in added if name in table]:
        raise UserError(f"by={by!r} adds a column '{taken[0]}', which the pairs have. Rename it.")
    if table.empty:
        return table.assign(**dict.fromkeys(added), logp=0.0, logp_unprimed=0.0)

    texts = table[["prime", "target"]].reset_index(drop=True)
    primes, targets = texts["prime"], texts["target"]
    primed = texts[primes != ""].drop_duplicates().groupby("prime")["target"].agg(tuple)
    stage = Stage(Concat(name="concat"), [Unit(*each) for each in primed.items()])
    no_store = Store(dir=None)
    with _apart_from_training():
        pinned = model._source.pin(Need.SCORES, no_store)
        scorer = Scorer(pinned, Need.SCORES, no_store, Corpus((), ()))
        scores = Scores([found.rows for found in scorer.score([unprimed(targets), stage])])
    if by == "sentence":
        after, before = (scores.logps(context, targets) for context in (primes, ""))
        return table.assign(logp=after, logp_unprimed=before)

    stored = [scores.find(context, targets) for context in (primes, "")]
    split = tokens_of if by == "token" else word_segments(targets, scores.rows, *stored).sums
    parts, alone = (split(targets, scores.rows.take(each)).astype({"name": str}) for each in stored)
    # After a prime and a space, the first word may be divided into other tokens than with none.
    places = [_places_of(each) for each in (parts, alone)]
    return table.take(parts["row"]).assign(
        **{"number": parts["number"].to_numpy(), by: parts["name"].to_numpy()},
        logp=parts["logp"].to_numpy(),
        logp_unprimed=alone["logp"].set_axis(places[1]).reindex(places[0]).to_numpy(),
    )


def _places_of(parts: pd.DataFrame) -> pd.MultiIndex:
    """Each part's stretch of its sentence, and its place among the tokens that end with it."""
    ends = parts["name"].str.len().groupby(parts["row"]).cumsum()
    same = parts["name"].groupby([parts["row"], ends])
    places = [same.transform("first"), same.transform("size"), same.cumcount()]
    return pd.MultiIndex.from_arrays([parts["row"], ends, *places])


def _table_of(pairs: Iterable[Any]) -> pd.DataFrame:
    if isinstance(pairs, Mapping):
        raise UserError("The pairs are a dict. Give a list of pairs, such as list(pairs.items()).")
    if isinstance(pairs, str | bytes):
        raise UserError("The pairs are one text. Give a list of (prime, target), or a DataFrame.")
    if isinstance(pairs, pd.DataFrame):
        if [list(pairs).count(name) for name in ("prime", "target")] != [1, 1]:
            names = ", ".join(map(str, pairs))
            raise UserError(f"The columns are {names}. Give a `prime` and a `target`, one of each.")
        table, given = pairs, pairs[["prime", "target"]].to_dict("records")
    else:
        given = list(pairs)
        records = [dict(each) if isinstance(each, Mapping | pd.Series) else {} for each in given]
        table = pd.DataFrame([{"prime": "", "target": ""} | record for record in records])
    texts = [_pair(*each) for each in enumerate(given)]
    return table.assign(prime=[each[0] for each in texts], target=[each[1] for each in texts])


def _pair(number: int, pair: Any) -> list[str]:
    if isinstance(pair, Mapping | pd.Series):
        parts = [pair.get("prime"), pair.get("target")]
    else:  # a set has no order, and a string's parts are letters
        parts = list(pair) if isinstance(pair, tuple | list | np.ndarray) else []
    texts = [as_displayed(part) for part in parts if isinstance(part, str)]
    if len(parts) != 2 or len(texts) != 2 or not texts[1]:
        raise UserError(f"Pair {number} is {pair!r}. Give a `prime` and a `target`, as text.")
    for text in texts:
        if text and is_missing(text, is_sentence=False):
            raise UserError(
                f"Pair {number} has {text!r}, which looks like a missing value. Fill it or leave "
                "the pair out."
            )
    return texts


@checking(
    model=_MODEL,
    corpus=((*_CHOICE[0], pd.DataFrame), "a name, a dict of settings or a DataFrame"),
    **dict.fromkeys(("mode", "optimizer", "study"), _CHOICE),
    experiment=(str, "a name"),
    config_dir=PATH,
    folder=PATH,
    store=((str, PathLike, type(None)), "a path, or None"),
)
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
    if not isinstance(model._source, _Loaded):  # its owner may change it at any time
        settings["store.dir"] = None
    chosen = {"corpus": corpus, "mode": mode, "optimizer": optimizer, "study": study}
    for group, choice in chosen.items():
        given = {"name": choice} if isinstance(choice, str) else dict(choice or {})
        if "name" in given:
            choices[group] = given.pop("name")
        settings |= {f"{group}.{key}": value for key, value in given.items()}
    config = compose_job(choices, settings, config_dir)

    def run_in(place: Path) -> Result:
        with starting_run(config, place) as run, _apart_from_training():
            return run_job(config, run, model._source, frame)

    return in_folder(folder, run_in)
