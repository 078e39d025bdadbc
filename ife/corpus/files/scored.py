"""Reads trials that are scored already, by `ife`, by another scorer or by the paper's authors."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ife.corpus.files.alignment import is_form_of
from ife.corpus.files.design import find_design, split_items
from ife.corpus.files.layouts import AUTHORS, DATIVE, ROLES, is_known, name_structures
from ife.corpus.files.table_file import Table, column_name, open_table
from ife.corpus.files.written_twins import TwinMaker
from ife.records import ANSWER, DEMONSTRATION, SCORING_TOLERANCE, UserError
from ife.text_file import group_name, is_missing, without_formula_guards

log = logging.getLogger(__name__)

_TEXTS = [f"{role}{part}" for role in ROLES for part in ("_group", "_structure", "")]
_SCORES = ["logp", "logp_unprimed", "prime_logp"]
_TRIALS = ["item", *_TEXTS, "logp"]
_CONDITIONS = ["pd_pd", "pd_do", "do_pd", "do_do"]
"""The authors name the prime's structure first."""
_PAIRS = [*(f"{r}_{part}" for r in ROLES for part in ("sentence", "verb", "prep")), *_CONDITIONS]
_AUTHORS_TRIALS = [*AUTHORS.columns, "log_prob"]
_UNPRIMED_SCORES = ("sen_prob_nospace", "log_prob", "logp")
_DOUBLE_OBJECT = re.compile(r"(\S+ \S+ (\S+)) (.+) ((?:an?|the) .+?)( ?\.)")


def read_scored(
    source: Path | pd.DataFrame,
    *,
    structures: Sequence[str] | None,
    unprimed: Path | None,
    encoding: str | None,
    sheet: str | None,
    columns: Mapping[str, str] | None,
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The trials as trials.csv has them, and the structures with the measured one first."""
    source = source.expanduser() if isinstance(source, Path) else source
    table = open_table(source, _used, renamed=columns, encoding=encoding, sheet=sheet, options="--")
    used = _used(table.header)
    if table.frame is None:
        titles, *cells = map(without_formula_guards, (table.titles, *table.columns))
        table = replace(table, titles=list(titles), columns=cells)
    extras = pd.DataFrame(table.other_columns(used), range(len(table.row_numbers)))
    table.check_renamed(columns, used, "--column")
    if not table.row_numbers:
        raise UserError(f"{table.source} has no rows. Add one for each trial.")
    layout = _layout(table.header)
    trials = (
        _from_pairs(table)
        if layout is _PAIRS
        else _from_authors_trials(table, structures)
        if layout is _AUTHORS_TRIALS
        else _from_trials(table)
    )
    # From here on, a trial's index is its row in the table.
    found = _name_structures(table, trials, structures)
    if found != (ANSWER,):
        for column in ("prime_group", "target_group"):
            trials[column] = trials[column].map({v: group_name(v) for v in trials[column].unique()})
    trials, items = _in_order(table, trials, found, extras.take(trials.index))
    if unprimed:
        trials = _with_unprimed(table, trials, unprimed.expanduser(), encoding)
    extras = extras.take(trials.index).reset_index(drop=True)
    trials = trials.reset_index(drop=True)
    labels = trials["item"].unique()
    if len(labels) < items.max() or not all(re.fullmatch(r"0|[1-9]\d{0,14}", n) for n in labels):
        trials = trials.assign(item=items, file_item=trials["item"])
    extras = extras.rename(columns=lambda name: f"file_{name}" if name in trials else name)
    return pd.concat([trials.astype({"item": "int64"}), extras], axis=1), found


def _layout(header: Sequence[str]) -> list[str]:
    layouts = _TRIALS, _PAIRS, _AUTHORS_TRIALS
    return max(layouts, key=lambda layout: len(set(layout) & set(header)) / len(layout))


def _used(header: Sequence[str]) -> list[str]:
    layout = _layout(header)
    return layout + [name for name in _SCORES[1:] if layout is _TRIALS and name in header]


def _texts(table: Table, column: str) -> list[str]:
    texts = table.texts(column)
    for text in dict.fromkeys(texts):
        if is_missing(text, is_sentence=False) and not column.endswith("_structure"):
            raise UserError(
                f"{table.place(texts.index(text))}: {column} is {text!r}, which looks like a "
                "missing value. Fill it, or remove the item's rows."
            )
    return texts


def _logps(table: Table, column: str) -> NDArray[np.float64]:
    logps = np.array(table.numbers(column, may_be_thousands=False))
    if logps.size and (logps.max() > SCORING_TOLERANCE or logps.min() >= 0):
        kind = "probabilities. Take their natural logarithms"
        if logps.max() > 1 or logps.min() < 0:
            kind = "surprisals. Negate them, and multiply bits by 0.6931"
        row = int((logps > min(SCORING_TOLERANCE, logps.max() / 2)).argmax())
        raise UserError(
            f"{table.place(row)}: {column} is {logps[row]:g}, but a log-prob is negative. These "
            f"look like {kind}."
        )
    return logps


def _from_trials(table: Table) -> pd.DataFrame:
    texts = {column: _texts(table, column) for column in ("item", *_TEXTS)}
    return pd.DataFrame(texts | {c: _logps(table, c) for c in _SCORES if c in table.header})


def _from_pairs(table: Table) -> pd.DataFrame:
    """A row has only the double objects, from which the authors made the other two sentences."""
    sentences = {}
    for role in ROLES:
        cells = (_texts(table, f"{role}_{part}") for part in ("sentence", "verb", "prep"))
        rows = list(zip(*cells, strict=True))
        sentences[role, "DO"] = [row[0] for row in rows]
        sentences[role, "PD"] = [_prepositional(*row) for row in rows]
        if "" in sentences[role, "PD"]:
            raise UserError(
                f"{table.place(sentences[role, 'PD'].index(''))}: {role}_sentence is not a double "
                f"object with its {role}_verb, such as 'a cook gave us a bun .'. Correct it, or "
                "give each trial a row."
            )
    shared = {f"{role}_group": table.texts(f"{role}_verb") for role in ROLES}
    shared["item"] = [str(row + 1) for row in range(len(table.row_numbers))]
    return pd.concat(
        pd.DataFrame(shared).assign(
            prime_structure=prime,
            prime=sentences["prime", prime],
            target_structure=target,
            target=sentences["target", target],
            logp=_logps(table, column),
        )[_TRIALS]
        for column, (prime, target) in zip(_CONDITIONS, product(DATIVE, DATIVE), strict=True)
    )


def _prepositional(double_object: str, verb: str, preposition: str) -> str:
    if not (match := _DOUBLE_OBJECT.fullmatch(double_object)):
        return ""
    start, form, recipient, theme, stop = match.groups()
    if preposition in f"{recipient} {theme}".split() or not is_form_of(form, verb.lower()):
        return ""
    return f"{start} {theme} {preposition} {recipient}{stop}"


def _from_authors_trials(table: Table, structures: Sequence[str] | None) -> pd.DataFrame:
    """Nothing but the sentences links an item's four rows."""
    design = find_design(table, AUTHORS, structures, None, check=False)
    for role in range(len(ROLES)):  # for its refusals
        TwinMaker(table, AUTHORS, verbatim=True, check_rows=False).read(design, role)
    rows = np.array(design.rows)
    items = np.empty(len(table.row_numbers), object)
    items[rows] = np.arange(1, rows.shape[-1] + 1).astype(str)
    texts = {
        name: _texts(table, f"{name}_sentence" if name in ROLES else name.replace("group", "verb"))
        for name in _TEXTS
    }
    return pd.DataFrame({"item": items, **texts, "logp": _logps(table, "log_prob")})


def _name_structures(
    table: Table, trials: pd.DataFrame, given: Sequence[str] | None
) -> tuple[str, ...]:
    """Gives each structure one spelling in `trials`."""
    spellings = [name for r in ROLES[::-1] for name in trials[f"{r}_structure"].unique()]
    counts = trials["target_structure"].value_counts()
    common = list(counts.groupby(counts.index.map(column_name)).sum().nlargest(2).index)
    names = {column_name(name): name for name in reversed(spellings)}
    if common[0] == ANSWER:
        found: tuple[str, ...] = (ANSWER,)
        names[DEMONSTRATION] = DEMONSTRATION
    elif given:
        found = tuple(given)
        if len(found) != 2 or len(set(map(column_name, found))) != 2:
            raise UserError("--structures takes two different names, the measured one first.")
    elif not is_known(found := name_structures(common, None, insist=False)):
        # `ife` writes the measured structure first. Another scorer's rows may be in any order.
        is_own = table.header[: len(_TRIALS) + 2] == _TRIALS + _SCORES[1:]
        found = tuple(names[name] for name in found)
        found = tuple(sorted(found, key=spellings.index)) if is_own else found
        log.info("Measuring the share of '%s'. --structures sets the order.", found[0])
    names |= {column_name(name): name for name in found}
    for column in ("prime_structure", "target_structure"):
        trials[column] = trials[column].map({s: names[column_name(s)] for s in spellings})
    return found


def _in_order(
    table: Table, trials: pd.DataFrame, structures: tuple[str, ...], extras: pd.DataFrame
) -> tuple[pd.DataFrame, NDArray[np.intp]]:
    """Sorted, once every item is known to be whole, and with each trial's item counted from 1."""

    def refuse(is_bad: pd.Series, problem: str) -> None:
        if is_bad.any():
            trial = trials.iloc[int(is_bad.argmax())]
            raise UserError(f"{table.place(trial.name)}: {problem.format(**trial)}.")

    main = (DEMONSTRATION,) if structures == (ANSWER,) else structures
    primes = dict.fromkeys([*main, *trials["prime_structure"].unique()])
    keys = pd.DataFrame(
        {
            "item": pd.factorize(trials["item"])[0],
            "prime": pd.Index(list(primes)).get_indexer(trials["prime_structure"]),
            "target": pd.Index(structures).get_indexer(trials["target_structure"]),
        }
    )
    is_main = keys["prime"] < len(main)
    if keys.duplicated().any():
        groups = trials[["prime_group", "target_group"]]
        candidates = ([c.astype(str).tolist() for _, c in of.items()] for of in (groups, extras))
        kinds = (2 * keys["prime"] + keys["target"]).tolist()
        versions, _ = split_items(keys["item"].tolist(), kinds, is_main.tolist(), *candidates)
        keys["item"] = pd.factorize(pd.Series(versions))[0]
    refuse(
        keys["target"] < 0,
        "'{target_structure}' is an unknown structure for a target. Correct it, or name the two "
        "structures with --structures",
    )
    trial = "item {item} with a {prime_structure} prime and a {target_structure} target"
    refuse(
        keys.duplicated(), f"{trial} is there twice. Remove one, or give each item its own label"
    )
    refuse(
        (keys.groupby(["item", "prime"])["target"].transform("size") < len(structures))
        | (is_main.groupby(keys["item"]).transform("sum") < len(main) * len(structures)),
        "item {item} is half a pair. It needs a row for each structure of the prime with each of "
        "the target. Add the missing rows, or remove the item",
    )
    # A control prime may have a verb of its own, but counts with its item's.
    for column, by in (
        ("prime_group", [keys["item"], keys["prime"].where(~is_main, 0)]),
        ("target_group", [keys["item"]]),
        *((role, [keys["item"], keys[role]]) for role in ROLES),
    ):
        codes = pd.Series(pd.factorize(trials[column])[0])
        problem = (
            f"item {{item}} has another {column} in an earlier row. Give each item its own label"
        )
        refuse(codes != codes.groupby(by).transform("first"), problem)
    order = np.lexsort([keys["target"], keys["prime"], keys["item"]])
    trials, items = trials.take(order), keys["item"].to_numpy()[order] + 1
    return trials.assign(prime_group=trials.groupby(items)["prime_group"].transform("first")), items


def _with_unprimed(
    table: Table, trials: pd.DataFrame, path: Path, encoding: str | None
) -> pd.DataFrame:
    def columns(header: list[str]) -> list[str]:
        return ["text", next((c for c in _UNPRIMED_SCORES if c in header), "log_prob")]

    own = open_table(path, columns, encoding=encoding, options="--")
    listed = pd.Series(_logps(own, columns(own.header)[1]), own.texts("text"))
    logps = listed[~listed.index.duplicated()]
    if (differs := abs(listed - logps[listed.index].to_numpy()) > SCORING_TOLERANCE).any():
        place = own.place(int(differs.argmax()))
        raise UserError(f"{place}: this text has another score in an earlier row. Keep one.")
    for column, role in (("logp_unprimed", "target"), ("prime_logp", "prime")):
        trials[column] = logps.reindex(trials[role]).to_numpy()
        if not (unknown := trials[role][trials[column].isna()]).empty:
            raise UserError(
                f"{table.place(unknown.index[0])}: {path} has no score for {unknown.iloc[0]!r}. "
                "Give --unprimed the file of the same corpus."
            )
    return trials[_TRIALS + _SCORES[1:]]
