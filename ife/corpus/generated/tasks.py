"""Tasks with no alternation: a solved problem is the prime, and another's answer is the target."""

import operator
import re
from itertools import product
from pathlib import Path
from random import Random

from pydantic import BaseModel, Field

from ife.corpus.files.table_file import column_name, open_table
from ife.corpus.generated.frames import placeholders
from ife.records import ANSWER, FULL_STOP, MAX_TRIALS, Corpus, Item, Region, Twins, UserError
from ife.text_file import UNSPACED, as_displayed

_ARITHMETIC = {"addition": operator.add, "multiplication": operator.mul}
_TWO_DIGITS = range(10, 100)
_LETTERS, _SIGNS = re.compile(rf"((?!{UNSPACED})\w)*"), re.compile(r"[^\w\s]*")


class TaskCorpus(BaseModel, extra="forbid", strict=True, frozen=True):
    task: str
    template: str
    demonstrations: int = Field(ge=1)
    targets: int = Field(ge=1)
    check_rows: bool
    seed: int

    def build(self) -> Corpus:
        if self.demonstrations * self.targets > MAX_TRIALS:
            raise UserError(f"That is more than {MAX_TRIALS:,} trials. Lower corpus.targets.")
        problems = self._problems(self._fields())
        if self.demonstrations + self.targets > len(problems):
            raise UserError(
                f"{self.task} has only {len(problems):,} problems. Lower corpus.demonstrations or "
                "corpus.targets."
            )
        Random(f"{self.seed}/problems").shuffle(problems)
        targets = list(map(self._solved, problems[: self.targets]))
        demonstrations = map(self._solved, problems[::-1][: self.demonstrations])
        items = tuple(
            Item(demonstration, target)
            for demonstration, target in product(demonstrations, targets)
            if set(demonstration.words.values()).isdisjoint(target.words.values())
        )
        if not items:
            raise UserError(f"All problems of {self.task} share a value, so none can be paired.")
        return Corpus((ANSWER,), items, is_built_in=self.task in (*_ARITHMETIC, "capitals"))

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
