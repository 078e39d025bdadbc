"""Keeps the trials that meet a user's condition."""

import ast
import re

import pandas as pd

from ife.records import UserError, gist

SCORES = re.compile("logp|logp_unprimed|prime_(logp|loss_.*|gradient_norm|answer_tokens)|.*correct")
"""The columns that trials get only when they are scored."""
# A condition travels in run folders, so it must not be able to run code.
_METHODS = {"str", "contains", "startswith", "endswith", "len", "isin", "isna", "notna", "between"}
_EXAMPLE = "as in \"prime_group != 'take' and item <= 100\""


def with_users_names(trials: pd.DataFrame) -> pd.DataFrame:
    """`item`, `prime_verb` and `target_verb` mean what they do in the user's own file."""
    names = {f"{role}_verb": f"{role}_group" for role in ("prime", "target")}
    names = {new: old for new, old in names.items() if new not in trials} | {"item": "file_item"}
    return trials.assign(**{new: trials[old] for new, old in names.items() if old in trials})


def select(trials: pd.DataFrame, where: str, is_scored: bool = True) -> pd.Series | None:
    """Before the trials are scored, a condition on their scores gives None."""
    trials, items = with_users_names(trials), trials["item"]
    quoted = {f"column_{n}": name for n, name in enumerate(re.findall("`([^`]+)`", where))}
    plain = where.strip()
    for stand_in, name in quoted.items():
        plain = plain.replace(f"`{name}`", stand_in)
    try:
        nodes = list(ast.walk(ast.parse(plain, mode="eval")))
        if methods := {n.attr for n in nodes if isinstance(n, ast.Attribute)} - _METHODS:
            raise ValueError(f"{min(methods)} is not one of {', '.join(sorted(_METHODS))}")
        names = {quoted.get(n.id, n.id) for n in nodes if isinstance(n, ast.Name)}
        for name in sorted(names.difference(trials.columns)):
            if not is_scored and SCORES.fullmatch(name):
                return None
            raise ValueError(f"{name} is not one of {', '.join(trials.columns)}")
        kept = trials.eval(where, engine="python", local_dict={}, global_dict={})
    except (SyntaxError, ValueError, TypeError, AttributeError, NotImplementedError) as error:
        raise UserError(
            f"Cannot read the condition {where!r}: {gist(error)}. Write it {_EXAMPLE}."
        ) from error
    if not isinstance(kept, pd.Series) or not pd.api.types.is_bool_dtype(kept):
        raise UserError(f"{where!r} is not true or false of each trial. Write it {_EXAMPLE}.")
    if not kept.any():
        raise UserError(f"No trial meets the condition {where!r}. Check its spelling.")
    kept = kept.fillna(False).astype(bool)
    if len(split := items[kept & items.isin(items[~kept])]):
        raise UserError(
            f"The condition keeps only some trials of item {split.iloc[0]}, and they are compared "
            "with each other. Use columns that an item's trials share, such as prime_group."
        )
    return kept
