"""Tasks with no alternation: a solved problem is the prime, and another's answer is the target.

A demonstration's control gives the same answer to another problem, of which it is false. The two
have the same form and the same answer, so they differ only in whether they show the task.
"""

import operator
import re
from dataclasses import replace
from functools import cache, partial
from itertools import islice, product
from pathlib import Path
from random import Random

from pydantic import BaseModel, Field

from ife.corpus.files.table_file import column_name, open_table
from ife.corpus.generated.frames import placeholders
from ife.records import (
    ANSWER,
    CONTROL,
    FULL_STOP,
    MAX_TRIALS,
    Corpus,
    Item,
    Region,
    Twins,
    UserError,
)
from ife.text_file import UNSPACED, as_displayed

_ARITHMETIC = {"addition": operator.add, "multiplication": operator.mul}
_TWO_DIGITS = range(10, 100)
_LENDERS = 30  # the questions that are tried for a demonstration's control
_LETTERS, _SIGNS = re.compile(rf"((?!{UNSPACED})\w)*"), re.compile(r"[^\w\s]*")


class TaskCorpus(BaseModel, extra="forbid", strict=True, frozen=True):
    task: str
    template: str
    demonstrations: int = Field(ge=1)
    targets: int = Field(ge=1)
    primes_in_a_row: int = Field(ge=1, le=100)
    check_rows: bool
    seed: int

    def build(self) -> Corpus:
        if 2 * self.demonstrations * self.targets > MAX_TRIALS:
            raise UserError(f"That is more than {MAX_TRIALS:,} trials. Lower corpus.targets.")
        problems = self._problems(self._fields())
        if self.demonstrations + self.targets > len(problems):
            raise UserError(
                f"{self.task} has only {len(problems):,} problems. Lower corpus.demonstrations or "
                "corpus.targets."
            )
        Random(f"{self.seed}/problems").shuffle(problems)
        targets = list(map(self._solved, problems[: self.targets]))
        others = problems[self.targets :][::-1]
        earlier = [self._earlier(others[self.demonstrations :], target) for target in targets]
        true = {tuple(problem.values()) for problem in problems}
        items = []
        for place, problem in enumerate(others[: self.demonstrations]):
            demonstration = self._solved(problem)
            # The next demonstrations lend their questions, so that controls ask the same ones.
            lenders = (others[(place + n) % len(others)] for n in range(min(_LENDERS, len(others))))
            wrong = [lender | {ANSWER: problem[ANSWER]} for lender in lenders]
            wrong = [each for each in wrong if _can_be_control(list(each.values()), true)]
            with_control = cache(partial(self._with_control, demonstration, wrong))
            for target, before in zip(targets, earlier, strict=True):
                if _apart(problem, target):
                    fit = next((n for n, each in enumerate(wrong) if _apart(each, target)), None)
                    prime = demonstration if fit is None else with_control(fit)
                    sequences = tuple(before + last for last in prime.sentences) if before else ()
                    items.append(Item(prime, target, sequences=sequences))
        if not items:
            raise UserError(f"All problems of {self.task} share a value, so none can be paired.")
        controls = (CONTROL,) if any(item.prime.sentences[1:] for item in items) else ()
        is_built_in = self.task in (*_ARITHMETIC, "capitals")
        return Corpus((ANSWER,), tuple(items), controls, is_built_in=is_built_in)

    def _with_control(self, true: Twins, wrong: list[dict[str, str]], place: int) -> Twins:
        control = self._solved(wrong[place])
        sentences, regions = true.sentences + control.sentences, true.regions + control.regions
        return replace(true, sentences=sentences, regions=regions)

    def _earlier(self, spare: list[dict[str, str]], target: Twins) -> str:
        """The same for all of a target's demonstrations, so that they add nothing to a slope."""
        count = self.primes_in_a_row - 1
        found = list(islice((each for each in spare if _apart(each, target)), count))
        if len(found) < count:
            raise UserError(
                f"corpus.primes_in_a_row={self.primes_in_a_row} needs {count} spare problems that "
                f"share no value with a target, and {self.task} has {len(found)}. Lower it, or "
                "corpus.demonstrations."
            )
        return "".join(f"{self._solved(each).sentences[0]}\n" for each in found)

    def _fields(self) -> list[str]:
        if "\n" in self.template:
            raise UserError("corpus.template has a line break. Put it on one line.")
        question, found, rest = self.template.partition(f"{{{ANSWER}}}")
        try:
            fields = placeholders(question)
            if found and fields and not placeholders(rest):
                return [*sorted(fields), ANSWER]
        except ValueError:  # an unpaired brace
            pass
        raise UserError("corpus.template needs the question's fields in braces, then {answer}.")

    def _problems(self, fields: list[str]) -> list[dict[str, str]]:
        if solve := _ARITHMETIC.get(self.task):
            if fields != ["a", "b", ANSWER]:
                raise UserError(
                    f"The fields of {self.task} are a, b and answer. Correct the template."
                )
            rows = [[str(a), str(b), str(solve(a, b))] for a, b in product(_TWO_DIGITS, repeat=2)]
        else:
            built_in = Path(__file__).with_name("capitals.csv")
            path = built_in if self.task == "capitals" else Path(self.task).expanduser()
            columns = list(map(column_name, fields))
            table = open_table(path, lambda _: columns)
            texts = [table.words(column, self.check_rows) for column in columns]
            rows = list(map(list, zip(*texts, strict=True)))
        return [dict(zip(fields, row, strict=True)) for row in dict.fromkeys(map(tuple, rows))]

    def _solved(self, problem: dict[str, str]) -> Twins:
        question, _, rest = self.template.partition(f"{{{ANSWER}}}")
        question = re.sub(r"\{([^{}]*)\}", lambda field: problem.get(field[1], field[0]), question)
        answered = question + problem[ANSWER]
        # A token counts where it ends, and may run on from the answer: "walk" + "s", "50%" + ".".
        glued = (_LETTERS if answered[-1].isalnum() else _SIGNS).match(rest)
        sentence = as_displayed(answered + rest)
        end = len(as_displayed(answered + (glued[0] if glued else "")))
        regions = [Region("question", len(as_displayed(question))), Region(ANSWER, end)]
        if end < len(sentence):
            regions.append(Region(FULL_STOP, len(sentence)))
        return Twins(sentence, (sentence,), problem, (tuple(regions),))


def _apart(problem: dict[str, str], target: Twins) -> bool:
    return set(problem.values()).isdisjoint(target.words.values())


def _can_be_control(values: list[str], true: set[tuple[str, ...]]) -> bool:
    """It must be false, and its answer, the last value, no copy from its question."""
    return tuple(values) not in true and values[-1] not in values[:-1]
