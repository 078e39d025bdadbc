"""An alternation as data: two frames and the words that fill them."""

from collections.abc import Mapping
from importlib.resources import files

import yaml
from pydantic import BaseModel

from ife.records import Twins, UserError


class Verb(BaseModel, extra="forbid"):
    form: str
    words: dict[str, str] = {}
    slots: dict[str, list[str]] = {}


class Alternation(BaseModel, extra="forbid"):
    frames: dict[str, str]
    slots: dict[str, list[str]]
    determiners: dict[str, tuple[str, str]]
    verbs: dict[str, Verb]
    pronouns: list[str]
    nouns: dict[str, list[str]]

    @classmethod
    def named(cls, name: str) -> "Alternation":
        source = files("ife.corpus") / f"{name}.yaml"
        if not source.is_file():
            raise UserError(f"There is no alternation '{name}'. Use corpus.alternation=dative.")
        return cls.model_validate(yaml.safe_load(source.read_bytes()))

    @property
    def structures(self) -> tuple[str, str]:
        measured, alternative = self.frames
        return measured, alternative

    def twins(self, verb: str, determiner: str, heads: Mapping[str, str]) -> Twins:
        """Both sentences for a verb, given the noun or pronoun at the head of each phrase."""
        form, fixed = self.verbs[verb].form, self.verbs[verb].words
        forms = self.determiners[determiner]
        phrases = {
            slot: head if head in self.pronouns else f"{forms[head[0] in 'aeiou']} {head}"
            for slot, head in heads.items()
        }
        first, second = (
            frame.format(verb=form, **fixed, **phrases) for frame in self.frames.values()
        )
        return Twins(
            group=verb,
            sentences=(_capitalized(first), _capitalized(second)),
            words={"determiner": determiner, **heads, **fixed},
        )


def _capitalized(sentence: str) -> str:
    return sentence[0].upper() + sentence[1:]
