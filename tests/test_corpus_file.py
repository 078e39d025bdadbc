import csv
import io
from pathlib import Path

import pytest

from ife.records import Item, Twins, UserError
from tests.settings import file_corpus

PAIRS = Path(__file__).with_name("pairs.csv")
CLEAN = PAIRS.read_text(encoding="utf-8")
ROWS = list(csv.reader(io.StringIO(CLEAN)))
HEADER = ",".join(ROWS[0])


def written(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode()


def read(tmp_path, content):
    (tmp_path / "pairs.csv").write_bytes(content)
    return file_corpus(path=tmp_path / "pairs.csv").build()


def test_reads_the_six_columns():
    corpus = file_corpus(path=PAIRS).build()
    assert corpus.structures == ("PD", "DO")
    assert len(corpus.items) == 5
    assert corpus.items[0] == Item(
        Twins("give", ("A chef gave a café menu to me.", "A chef gave me a café menu.")),
        Twins("send", ("The pilot sent the map to her.", "The pilot sent her the map.")),
    )


SAME_CONTENT = {
    "bom": CLEAN.encode("utf-8-sig"),
    "direction marks": CLEAN.replace("give,", "\u202agive\u200e\u202c,", 1)
    .replace("pilot", "pi\u200d\u2060lot", 1)
    .encode(),
    "utf-16": CLEAN.encode("utf-16"),
    "semicolons": written(ROWS, delimiter=";"),
    "tabs": written(ROWS, delimiter="\t"),
    "old mac lines": written(ROWS, lineterminator="\r"),
    "title and blank rows": written([["My stimuli"], [], ROWS[0], [""] * 6, *ROWS[1:], []]),
    "other columns": written([["note", *reversed(row), ""] for row in ROWS]),
    "trailing commas": written([ROWS[0], *([*row, ""] for row in ROWS[1:])]),
    "a title that names a verb": written(
        [["Order: subject", "verb", "object"], ["verb", "DO", "PD"] * 2, *ROWS]
    ),
    "padded quotes": CLEAN.replace('",', '" ,').replace('"\n', '" \n').encode(),
    "padding": written([[f" {cell} " for cell in row] for row in ROWS]),
    "header spelling": written([[c.replace("_", " ").title() for c in ROWS[0]], *ROWS[1:]]),
    "two files joined": written([*ROWS[:3], ROWS[0], *ROWS[3:]]),
    "invisible differences": CLEAN.replace("A chef ", "A\xa0che\u200bf  ")
    .replace("é", "e\u0301")
    .encode(),
    "capital verbs": CLEAN.replace("give,", "Give.,", 1).encode(),
}


@pytest.mark.parametrize("variant", SAME_CONTENT)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, variant):
    assert read(tmp_path, SAME_CONTENT[variant]) == file_corpus(path=PAIRS).build()


MISTAKES = {
    "has no column prime_verb, ": b"",
    "has no column target_pd\\.": written([row[:5] for row in ROWS]),
    "two columns named prime_verb": written([[*row, row[0]] for row in ROWS]),
    "no rows": written(ROWS[:1]),
    "line 3: prime_do is empty": written([*ROWS[:2], ["buy", "", *ROWS[2][2:]]]),
    "line 2: target_pd is empty": written([ROWS[0], ROWS[1][:5]]),
    "line 5: more cells": CLEAN.replace('"', "").encode(),
    "line 2: prime_do runs over": written([ROWS[0], ["a", "b\nb", "c", "d", "e", "f"]]),
    "line 3: the quotes": CLEAN.replace("buy,", 'buy,"').encode(),
    "line 2: the quotes": f'{HEADER},notes\na,b,c,d,e,f,"check\na,b,c,d,e,f,\n'.encode(),
    "line 2: more cells": f"{HEADER},notes\na,b,c,d,old, torn,f,\na,b,c,d,e,f,\n".encode(),
    "line 2: two conditions' sentences": written([ROWS[0], ["a", "b", "b", "c", "d", "e"]]),
    "line 2: remove the control": CLEAN.replace("map.", "map.\0").encode(),
    "Save it as UTF-8.*corpus.encoding": CLEAN.replace("café", "książka").encode("cp1250"),
    "line 2: prime_pd is #N/A": written([ROWS[0], ["a", "b", "#N/A", "c", "d", "e"]]),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes_are_named(tmp_path, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, MISTAKES[message])


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"Cannot read .*absent\.csv"):
        file_corpus(path=tmp_path / "absent.csv").build()
