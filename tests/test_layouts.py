"""The layouts of users' stimuli."""

import logging
from collections import Counter
from random import Random

import openpyxl
import pandas as pd
import pytest

from ife.corpus.files.alignment import find_regions
from ife.corpus.files.norms import read_norms
from ife.records import Item, Twins, UserError
from tests.settings import file_corpus, generated_corpus
from tests.test_corpus_file import CLEAN, PAIRS, ROWS, written

AUTHORS = [
    f"{role}_{part}" for part in ("sentence", "structure", "verb") for role in ("prime", "target")
]
ITEMS = (
    generated_corpus(pronoun_slot=None, targets_per_verb=6, primes_per_verb=2).build().items[:200]
)


@pytest.fixture
def read(tmp_path):
    def build(rows, **settings):
        (tmp_path / "my.csv").write_bytes(rows if isinstance(rows, bytes) else written(rows))
        return file_corpus(path=tmp_path / "my.csv", **settings).build()

    return build


def trial_rows(items):
    return [
        [
            item.prime.sentences[p],
            item.target.sentences[t],
            *(("PD", "DO")[s] for s in (p, t)),
            item.prime.group,
            item.target.group,
        ]
        for item in items
        for p in (1, 0)
        for t in (1, 0)
    ]


@pytest.mark.parametrize("seed", range(4))
def test_the_authors_rows_in_any_order_give_their_items_and_columns(read, seed):
    """A prime meets several targets of one verb here, so only the words show which are twins."""
    items = [*ITEMS, ITEMS[0]]
    rows = [[*row, "|".join(row[:2])] for row in trial_rows(items)]
    rows = sorted(rows) if seed == 0 else Random(seed).sample(rows, len(rows))
    corpus = read([[*AUTHORS, "note"], *rows])
    assert (corpus.structures, Counter(corpus.items)) == (("PD", "DO"), Counter(items))
    trials = [
        f"{p}|{t}" for i in corpus.items for p in i.prime.sentences for t in i.target.sentences
    ]
    assert corpus.extras == {"note": trials}


@pytest.mark.parametrize(
    "frames",
    [
        ("The {1} was seen by the {0}.", "The {0} saw the {1}."),
        ("{0} ga {1} o mita.", "{1} o {0} ga mita."),
    ],
)
def test_a_sentence_is_not_paired_with_its_role_reversal(read, frames):
    roles = ("boy", "girl"), ("girl", "boy")
    items = [
        Item(ITEMS[0].prime, Twins("see", tuple(f.format(*each) for f in frames))) for each in roles
    ]
    rows = trial_rows(items)
    assert list(read([AUTHORS, *rows]).items) == items
    if "by" in frames[0]:
        assert set(read([AUTHORS, *sorted(rows)]).items) == set(items)
    else:
        with pytest.raises(UserError, match="could both be the twin"):
            read([AUTHORS, *sorted(rows)])


@pytest.mark.parametrize("missing", range(4))
def test_a_half_pair_is_named_with_one_of_its_rows(read, missing):
    rows = trial_rows(ITEMS[::40])
    del rows[8 + missing]
    with pytest.raises(UserError, match=r"line 1[012]: half a pair"):
        read([AUTHORS, *rows])


def test_an_unknown_structure_is_named_with_its_row(read):
    rows = trial_rows(ITEMS[:3])
    rows[5][3] = "XY"
    with pytest.raises(UserError, match="line 7: 'xy' is an unknown structure"):
        read([AUTHORS, *rows])


def test_any_two_structures_in_any_language(read):
    header = ["prime_verb", "prime_sov", "prime_osv", "target_verb", "target_osv", "target_sov"]
    row = [
        "見る",
        "猫が犬を見た。",
        "犬を猫が見た。",
        "呼ぶ",
        "娘を母が呼んだ。",
        "母が娘を呼んだ。",
    ]
    corpus = read([header, row])
    assert corpus.structures == ("osv", "sov")
    assert corpus.items[0].prime.sentences == (row[2], row[1])
    with pytest.raises(UserError, match="Which two of id, osv, sov"):
        read([[*header, "prime_id", "target_id"], [*row, 1, 2]])
    named = read([[*header, "prime_id", "target_id"], [*row, 1, 2]], structures=["SOV", "OSV"])
    assert (named.structures, named.items[0].target.sentences) == (("SOV", "OSV"), (row[5], row[4]))


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("cp1250", "rękę"),
        ("cp1252", "cœur à l\u2019île"),
        ("utf-16-le", "café"),
        ("cp1251", "книгу"),
        ("cp1253", "βιβλίο"),
        ("cp1254", "öğretmen"),
        ("cp932", "ねこの本"),
    ],
)
def test_another_code_page_is_never_misread(read, encoding, word):
    text = CLEAN.replace("café", word)
    with pytest.raises(UserError, match=r"corpus\.encoding"):
        read(text.encode(encoding))
    assert read(text.encode(encoding), encoding=encoding) == read(text.encode())


def test_a_workbook_gives_the_clean_result(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("stimuli")
    for row in [
        ["Experiment 1"],
        [],
        [None, *ROWS[0], "list"],
        *([None, *r, 2.0] for r in ROWS[1:]),
    ]:
        sheet.append(row)
    book.save(tmp_path / "my.xlsx")
    corpus = file_corpus(path=tmp_path / "my.xlsx").build()
    assert (corpus, corpus.extras) == (file_corpus(path=PAIRS).build(), {"list": [2] * 20})

    book.copy_worksheet(sheet)["C5"] = None
    book.save(tmp_path / "my.xlsx")
    with pytest.raises(UserError, match="several sheets"):
        file_corpus(path=tmp_path / "my.xlsx").build()
    with pytest.raises(UserError, match="sheet stimuli Copy, row 5: prime_do is empty"):
        file_corpus(path=tmp_path / "my.xlsx", sheet="stimuli Copy").build()
    (tmp_path / "my.xlsx").write_text(CLEAN)
    with pytest.raises(UserError, match="as a workbook"):
        file_corpus(path=tmp_path / "my.xlsx").build()


def test_a_mapping_names_any_header_and_other_columns_keep_their_values(read):
    titles = ["V 1", *ROWS[0][1:], "prime_verb", "RT", "id", "list"]
    rows = [titles, [*ROWS[1], "gave", "-1,5", "007", "1.1"], [*ROWS[2], "bought", "", "8", "1.10"]]
    corpus = read(written(rows, delimiter=";"), columns={"prime_verb": "v 1"})
    assert corpus.items == file_corpus(path=PAIRS).build().items[:2]
    firsts = {name: values[::4] for name, values in corpus.extras.items()}
    assert firsts == {
        "prime_verb": ["gave", "bought"],
        "RT": [-1.5, None],
        "id": ["007", "8"],
        "list": ["1.1", "1.10"],
    }


def test_prime_lms_layout_gets_its_verbs_and_the_scoring_convention(read, caplog):
    caplog.set_level(logging.INFO)
    dative = [
        "a cook left a bun for us .",
        "a cook left us a bun .",
        "Al fed a pie to a dog .",
        "Al fed a dog a pie .",
    ]
    content = f"ppo, pdo, tpo, tdo\n{','.join(dative)}".encode()
    ((prime, target),) = [(item.prime, item.target) for item in read(content).items]
    assert (prime.group, prime.sentences) == (
        "leave",
        ("A cook left a bun for us.", "A cook left us a bun."),
    )
    assert (target.group, target.sentences) == ("feed", tuple(dative[2:]))
    assert [record.levelname for record in caplog.records] == ["INFO", "WARNING", "INFO"]
    assert read(content, verbatim=True).items[0].prime.sentences == tuple(dative[:2])

    transitive = (
        "a fox saw the hen .,the hen was seen by a fox .,a cat bites me .,me is bitten by a cat ."
    )
    corpus = read(f"pa, pp, ta, tp\n{transitive}".encode())
    assert corpus.structures == ("passive", "active")
    assert (corpus.items[0].prime.group, corpus.items[0].target.group) == ("see", "bite")


@pytest.mark.parametrize("alternation", ["dative", "passive"])
def test_regions_found_from_the_text_are_those_of_the_frame(alternation):
    items = (
        generated_corpus(alternation=alternation, pronoun_slot=None, targets_per_verb=8)
        .build()
        .items
    )
    for twins in {item.target for item in items}:
        assert find_regions(twins.sentences, twins.group) == twins.regions
        assert find_regions(twins.sentences[::-1], twins.group) == twins.regions[::-1]


@pytest.mark.parametrize(
    ("max_items", "targets", "met"), [(8000, 72, 11), (600, 72, 8), (300, 36, 8)]
)
def test_a_list_of_pairs_is_crossed_into_a_balanced_design(read, max_items, targets, met):
    rows = [[f"v{v}", f"Do {v} {n}.", f"Pd {v} {n}.", n] for v in range(12) for n in range(6)]
    corpus = read([["verb", "DO", "PD", "n"], *rows], max_items=max_items)
    assert corpus == read([["verb", "DO", "PD", "n"], *rows[::-1], rows[0]], max_items=max_items)
    meetings = Counter((item.target, item.prime.group) for item in corpus.items)
    assert set(meetings.values()) == {1}
    assert all(target.group != verb for target, verb in meetings)
    assert list(Counter(item.target for item in corpus.items).values()) == [met] * targets
    assert len(set(Counter(item.prime.group for item in corpus.items).values())) == 1
    uses = Counter(item.prime for item in corpus.items).values()
    assert max(uses) - min(uses) <= 1
    assert corpus.extras["prime_n"][::4] == [int(i.prime.sentences[0][-2]) for i in corpus.items]


def test_too_many_rows_are_refused_before_any_is_read(read):
    """Reading would find that the first has no encoding, and the second unpaired quotes."""
    with pytest.raises(UserError, match="more than 5,000,000 rows"):
        read(b"\x81\n" * 5_100_000)
    with pytest.raises(UserError, match="more than 1,250,000 rows"):
        read(written(ROWS[:1]) + b'"\n' * 1_300_000)


def test_norms_and_their_mistakes(tmp_path):
    path = tmp_path / "norms.csv"
    path.write_text("Verb;Bias;Count;Rater\nGive;0,25;7;a\nnull;1;2;a\ngive;.25;7;b\n")
    assert read_norms(path, "PD").to_dict() == {
        "bias": {"give": 0.25, "null": 1},
        "Count": {"give": 7, "null": 2},
    }
    for row, named in (("give,0.3", "line 3: 'give' already has"), ("buy,high", "line 3: bias is")):
        path.write_text(f"verb,bias\ngive,0.2\n{row}\n")
        with pytest.raises(UserError, match=named):
            read_norms(path, "PD")
    rated = ["Al gave me a pen,Al gave a pen to me,80", "Jo gave us tea,Jo gave tea to us,60"]
    path.write_text("\n".join(["DOsentence,PDsentence,BehavDOpreference", *rated]))
    assert read_norms(path, "PD").to_dict() == {"bias": {"give": pytest.approx(0.3)}}


def test_the_published_files(reference):
    stimuli = reference.parent / "stimuli"
    verbs = {item.prime.group for item in generated_corpus(targets_per_verb=1).build().items}
    prime_lm = file_corpus(path=stimuli / "primelm_dative.csv").build()
    assert {item.prime.group for item in prime_lm.items} == verbs
    assert len(file_corpus(path=stimuli / "primelm_transitive.csv").build().items) == 300

    norms, dais = read_norms(stimuli / "dais.csv", "PD"), pd.read_csv(stimuli / "dais.csv")
    norms = norms["bias"].to_dict()
    assert (len(norms), len(verbs & norms.keys())) == (200, 11)
    gave = dais[dais["DOsentence"].str.contains(" gave ")]
    assert norms["give"] == pytest.approx(1 - gave["BehavDOpreference"].mean() / 100)
    items = file_corpus(path=stimuli / "dais.csv").build().items
    assert {item.prime.group for item in items} == norms.keys()
    assert all(sentence.endswith(".") for item in items for sentence in item.target.sentences)
