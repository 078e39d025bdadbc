"""An alternation as data: two frames and the words that fill them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, StringConstraints, ValidationError, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.constructor import BaseConstructor
from ruamel.yaml.error import YAMLError

from ife.corpus.generated.frames import fill, placeholders
from ife.records import ALONE, NEUTRAL, VERB, Twins, UserError, gist
from ife.text_file import as_displayed, read_text

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yaml"))}

_INHERITED = ("determiners", "nouns", "phrases", "pronouns", "neutral")
_MAX_VALUES = 100_000
_NEEDS_QUOTES = re.compile("null|Null|NULL|~|[“”„«].*|[\u2018-\u201a].*[\u2018\u2019]")

Words = Annotated[str, StringConstraints(min_length=1)]


class Verb(BaseModel, extra="forbid"):
    form: Words | dict[str, Words]
    words: dict[str, Words] = {}
    slots: dict[str, list[str]] = {}


class Alternation(BaseModel, extra="forbid"):
    frames: dict[str, Words] = Field(min_length=2, max_length=2)
    slots: dict[str, list[str]] = Field(min_length=1)
    bare_slots: list[str] = []
    determiners: dict[str, str | tuple[str, str]] = Field(min_length=2, max_length=2)
    phrases: dict[str, dict[str, Words]] = {}
    verbs: dict[Annotated[str, StringConstraints(to_lower=True)], Verb] = Field(min_length=2)
    target_verbs: list[Annotated[str, StringConstraints(to_lower=True)]] = []
    alone: Words | None = None
    neutral: list[Words] = []
    pronouns: list[Words] = []
    nouns: dict[str, list[Words]]

    @classmethod
    def named(cls, name: str) -> Alternation:
        """A built-in one, or a file."""
        try:
            content = _read(name)
            if like := content.pop("like", None):
                inherited = {key: v for key, v in _read(like).items() if key in _INHERITED}
                content["nouns"] = inherited["nouns"] | content.get("nouns", {})
                content = inherited | content
            return cls.model_validate(content)
        except ValidationError as error:
            problem = error.errors()[0]
            place = "".join(f"{part}: " for part in problem["loc"])
            reason = problem["msg"].removeprefix("Value error, ")
            raise UserError(f"{name}: {place}{reason}. Correct the file.") from error
        except (TypeError, KeyError) as error:
            raise UserError(f"{name} is not laid out like dative.yaml: {gist(error)}.") from error

    @model_validator(mode="after")
    def _every_sentence_can_be_made(self) -> Self:
        if {NEUTRAL, ALONE} & self.frames.keys() or len(set(self.frames.values())) < 2:
            raise ValueError(f"the frames must differ, and none may be named {NEUTRAL} or {ALONE}")
        if self.alone and placeholders(self.alone) - self.slots.keys() != {VERB}:
            raise ValueError(f"{ALONE} needs {{verb}}, and nothing else in braces but slots")
        if any(placeholders(frame) != {"phrase"} for frame in self.neutral):
            raise ValueError("a neutral frame needs {phrase}, and nothing else in braces")
        words = [*self.pronouns, *(noun for nouns in self.nouns.values() for noun in nouns)]
        if twice := _repeated(words):
            raise ValueError(f"'{twice}' is listed twice, so a prime and its target could share it")
        slots = {slot for verb in self.verbs.values() for slot in self.slots | verb.slots}
        determiners = {name for phrases in self.phrases.values() for name in phrases}
        for key, unknown, kind in (
            ("target_verbs", set(self.target_verbs) - self.verbs.keys(), "verbs"),
            ("bare_slots", set(self.bare_slots) - slots, "slots"),
            ("phrases", self.phrases.keys() - words, "nouns"),
            ("phrases", determiners - self.determiners.keys(), "determiners"),
        ):
            if unknown:
                raise ValueError(f"'{min(unknown)}' is in {key}, but not under {kind}")
        for name, verb in self.verbs.items():
            for slot, classes in (self.slots | verb.slots).items():
                if not classes or any(len(self.nouns.get(each, ())) < 2 for each in classes):
                    raise ValueError(f"each class of {slot} needs two or more words under nouns")
            if isinstance(verb.form, dict) and verb.form.keys() != self._all_frames.keys():
                raise ValueError(f"{name} needs one form, or one for each frame")
            for structure, frame in self.frames.items():
                used, needed = placeholders(frame), {VERB, *self.slots, *verb.slots}
                if wrong := (used - needed - verb.words.keys()) or (needed - used):
                    raise ValueError(
                        f"{{{min(wrong)}}} must be both in the frame {structure} and among the "
                        f"slots or words of {name}"
                    )
        return self

    @property
    def structures(self) -> tuple[str, ...]:
        return tuple(self.frames)

    @property
    def _all_frames(self) -> dict[str, str]:
        return self.frames | ({ALONE: self.alone} if self.alone else {})

    def with_common_nouns(self, verbs: Collection[str]) -> Self:
        """A copy in which these verbs take only the classes of noun that suit them all."""
        own = [self.slots | self.verbs[verb].slots for verb in verbs]
        common = {
            slot: [name for name in self.nouns if all(name in each.get(slot, ()) for each in own)]
            for slots in own
            for slot in slots
        }
        if unsuited := [slot for slot, classes in common.items() if not classes]:
            raise UserError(
                f"No {unsuited[0]} suits every prime verb, as corpus.design=crossed needs. List "
                "the verbs that differ under target_verbs."
            )
        narrowed = {verb: self.verbs[verb].model_copy(update={"slots": common}) for verb in verbs}
        return self.model_copy(update={"verbs": self.verbs | narrowed})

    def twins(
        self, verb: str, determiner: str, heads: Mapping[str, str], alone: bool = False
    ) -> Twins:
        """Both sentences for a verb, given the noun or pronoun at the head of each phrase.

        With `alone`, a third has the verb in neither structure.
        """
        form, fixed = self.verbs[verb].form, self.verbs[verb].words
        nouns = {
            s: self._phrase(h, determiner) for s, h in heads.items() if s not in self.bare_slots
        }
        parts = {**fixed, **heads, **nouns}
        filled = (
            fill(frame, parts | {VERB: form if isinstance(form, str) else form[structure]}, nouns)
            for structure, frame in (self._all_frames if alone else self.frames).items()
        )
        sentences, regions = zip(*filled, strict=True)
        return Twins(verb, sentences, {"determiner": determiner, **heads, **fixed}, regions)

    def neutral_sentence(self, frame: str, head: str, determiner: str) -> str:
        return fill(frame, {"phrase": self._phrase(head, determiner)}, ())[0]

    def _phrase(self, head: str, determiner: str) -> str:
        if head in self.pronouns:
            return head
        forms = self.determiners[determiner]
        usual = f"{forms if isinstance(forms, str) else forms[head[0].lower() in 'aeiou']} {head}"
        return self.phrases.get(head, {}).get(determiner, usual.strip())


class _AsText(BaseConstructor):
    """Every value is text, including words such as "no" and "on", or None if that is in doubt."""

    def construct_scalar(self, node: Any) -> Any:
        return None if not node.style and _NEEDS_QUOTES.fullmatch(node.value) else node.value


def _read(name: str) -> dict[str, Any]:
    path = BUILT_IN.get(name, Path(name).expanduser())
    if not path.suffix:
        raise UserError(
            f"There is no alternation '{name}'. Use {', '.join(BUILT_IN)} or a YAML file."
        )
    yaml = YAML(typ="base", pure=True)  # it refuses a repeated key
    yaml.Constructor = _AsText
    try:
        content = _tidied(yaml.load(read_text(path)) or {}, f"{path}: ", count(1))
    except (YAMLError, RecursionError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", gist(error))
        problem = re.sub(r"(?s) with value .*", "", problem)
        raise UserError(
            f"{path}, line {mark.line + 1 if mark else 1}: {problem}. Correct the YAML."
        ) from error
    return content if isinstance(content, dict) else {}


def _tidied(value: Any, place: str, counter: Iterator[int]) -> Any:
    if next(counter) > _MAX_VALUES:  # a few aliases can stand for billions
        raise UserError(f"{place}the file has more than {_MAX_VALUES:,} values. Use fewer aliases.")
    if value is None:
        raise UserError(
            f'{place}null, ~ and curly quotes need straight quotes. For no word, write "".'
        )
    if isinstance(value, list):
        return [_tidied(inner, place, counter) for inner in value]
    if not isinstance(value, dict):
        return as_displayed(value)
    keys = [_tidied(key, place, counter) for key in value]
    if twice := _repeated(map(str.lower, keys) if place.endswith(" verbs: ") else keys):
        raise UserError(f"{place}'{twice}' is there twice. Remove or rename one.")
    pairs = zip(keys, value.values(), strict=True)
    return {key: _tidied(inner, f"{place}{key}: ", counter) for key, inner in pairs}


def _repeated(words: Iterable[str]) -> str | None:
    return next((word for word, times in Counter(words).items() if times > 1), None)
