"""The mean effects of priming, which need no bias."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import pandas as pd

from ife.analysis.fitting import Estimate
from ife.analysis.uncertainty import sampled_mean
from ife.records import ALONE, SCORING_TOLERANCE, UserError

LEAST_ACCURACY = 0.5
"""A model can do a task if it gives more than this share of the answers."""

_FEW_WORDS = 8
_NOUN_PHRASES = "^(prime|target)_(subject|theme|recipient|agent|patient)$"


class Effects(NamedTuple):
    priming: Estimate
    sections: dict[str, Any]
    words: list[str]
    obstacle: str | None
    """Why no slope could show an inverse frequency effect here."""


def alternation_effects(pairs: pd.DataFrame, structures: Sequence[str]) -> Effects:
    measured, alternative = structures
    after = dict(list(pairs.set_index("item").groupby("prime_structure")))

    def gap(column: str, one: str, other: str) -> Estimate:
        rows = after[one]
        return sampled_mean(rows, rows[column] - after[other][column].reindex(rows.index))

    priming = gap("share", measured, alternative)
    sections: dict[str, Any] = {}
    words = [
        f"Priming effect: the {measured} share after {measured} primes, minus that after "
        f"{alternative} primes, is {priming}."
    ]

    def add(name: str, meaning: str, found: Mapping[str, Estimate]) -> None:
        sections[name] = {structure: asdict(each) for structure, each in found.items()}
        words.append(f"{meaning}: {'; '.join(f'{s} {each}' for s, each in found.items())}.")

    own = gap("logp", measured, alternative), gap("logp twin", alternative, measured)
    meaning = "The log-prob of a target after its own structure, minus that after the other"
    add("sinclair_effect", meaning, dict(zip(structures, own, strict=True)))
    for control in sorted(after.keys() - {*structures, ALONE}):
        meaning = f"The {measured} share after each prime, minus that after the {control} prime"
        add(f"against_{control}", meaning, {s: gap("share", s, control) for s in structures})
    if limits := _few_words(pairs):
        sections["limited_to"] = limits
        lists = (f"{name.replace('_', ' ')}s ({', '.join(few)})" for name, few in limits.items())
        words.append(f"All intervals are limited to these {' and '.join(lists)}.")
    obstacle = _unless_positive(priming, "The priming effect", "anything was primed")
    return Effects(priming, sections, words, obstacle)


def _few_words(pairs: pd.DataFrame) -> dict[str, list[str]]:
    """Every verb has the same mix of pronouns, so only sets can show how much they matter."""
    phrases = pairs.filter(regex=_NOUN_PHRASES).items() if "set" not in pairs else ()
    words = {name: sorted(map(str, column.dropna().unique())) for name, column in phrases}
    return {name: few for name, few in words.items() if 0 < len(few) <= _FEW_WORDS}


def task_effects(pairs: pd.DataFrame) -> Effects:
    if pairs[["shift", "prime_logp"]].isna().any(axis=None):
        raise UserError("The trials of a task need logp_unprimed and prime_logp. Add them.")
    priming = sampled_mean(pairs, pairs["shift"])
    words = [f"A demonstration changes the log-prob of the next answer by {priming}."]
    sections: dict[str, Any] = {}
    accuracy: dict[str, float] = {}
    if roles := [role for role in ("prime", "target") if f"{role}_correct" in pairs]:
        correct = pd.concat(pairs.groupby(role)[f"{role}_correct"].first() for role in roles)
        accuracy = {"unprimed": float(correct.mean()), "n": len(correct)}
        words.append(f"Unprimed, the model answers {correct.sum()} of {len(correct)} problems.")
    if "correct" in pairs and pairs["correct"].notna().all():
        accuracy["primed"] = float(pairs["correct"].mean())
        words.append(f"After a demonstration, it answers {accuracy['primed']:.0%} of the targets.")
    sections |= {"accuracy": accuracy} if accuracy else {}

    obstacle = None
    if pairs["net"].notna().any():
        gain = sampled_mean(pairs, pairs["net"])
        sections["against_control"] = asdict(gain)
        words.append(f"A true demonstration minus its control: {gain}.")
        claim = "a true demonstration helps more than its control"
        obstacle = _unless_positive(gain, "Its gain over the control", claim)
    if (share := accuracy.get("primed", accuracy.get("unprimed"))) is None:
        obstacle = "the trials have no column `correct` to show that the model can do the task."
    elif share <= LEAST_ACCURACY:
        obstacle = (
            f"the model cannot do the task. It gives {share:.0%} of the answers, and the test "
            f"needs more than {LEAST_ACCURACY:.0%}."
        )
    return Effects(priming, sections, words, obstacle)


def _unless_positive(effect: Estimate, name: str, claim: str) -> str | None:
    obstacle = f"this run does not show that {claim}."
    if not effect.mean > SCORING_TOLERANCE:
        return obstacle
    if (effect.ci_low or 0) > 0:
        return None
    return f"{obstacle} {name} is above 0 but uncertain, so more stimuli may settle that."
