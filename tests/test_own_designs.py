"""A researcher's own experiment, in every layout."""

import io
import json
import logging
import re
import shlex

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

import ife
from ife.corpus.files.alignment import marked_regions
from ife.records import NO_VERB, UserError
from ife.report.dashboard.page import write_dashboard
from ife.scoring.segments import word_segments
from ife.text_file import find_words
from tests.browser import opened, saved
from tests.command import run_command
from tests.settings import file_corpus
from tests.slow_reference import SlowModel
from tests.test_bad_rows import parts
from tests.test_docs import examples

SPREADSHEET = examples("stimuli.md", "csv")[0]
WIDE = pd.read_csv(io.StringIO(SPREADSHEET))


def melted(frame, role, label):
    columns = [f"{role}_{name}" for name in ("pd", "do", "baseline") if f"{role}_{name}" in frame]
    rows = frame.melt(frame.columns.drop(columns), columns, label, role, ignore_index=False)
    rows[label] = rows[label].str.removeprefix(f"{role}_")
    return rows.sort_index(kind="stable").reset_index(drop=True)


LONG = melted(WIDE, "prime", "condition")
TRIALS = melted(LONG, "target", "target_structure")


@pytest.fixture
def read(tmp_path):
    def build(frame, **settings):
        frame.to_csv(tmp_path / "my.csv", index=False)
        return file_corpus(path=tmp_path / "my.csv", **settings).build()

    return build


def with_cell(frame, row, column, value):
    frame = frame.astype(object)
    frame.loc[row, column] = value
    return frame


ONE_BASELINE = LONG.query("condition != 'baseline' or overlap == 'same'").copy()
ONE_BASELINE.loc[ONE_BASELINE["condition"] == "baseline", ["overlap", "prime_verb"]] = None
SAME_DESIGN = {
    "a condition to a row": LONG,
    "a trial to a row": TRIALS,
    "a label for each version": LONG.assign(item=LONG["item"].astype(str) + LONG["overlap"]),
    "sorted by condition": LONG.sort_values("condition", kind="stable"),
    "one baseline for both versions": ONE_BASELINE,
    "lists and row numbers": LONG.assign(list=LONG.index % 6 // 2, n=LONG.index),
    "suffixes": TRIALS.assign(
        condition=TRIALS["condition"].str.upper() + "_Prime",
        target_structure="target " + TRIALS["target_structure"],
    ).rename(
        columns={"condition": "PrimeType", "target_structure": "TargetType", "item": "ItemID"}
    ),
    "a bare baseline": WIDE.rename(columns={"prime_baseline": "Baseline"}),
}


@pytest.mark.parametrize("name", SAME_DESIGN)
def test_every_layout_gives_the_same_design(read, name):
    corpus = read(SAME_DESIGN[name])
    assert corpus == read(WIDE) == file_corpus(path="none").build(SAME_DESIGN[name])
    assert corpus.prime_structures == ("PD", "DO", "baseline")
    assert corpus.items[1].prime.sentences == tuple(WIDE.iloc[1, 3:6])
    assert corpus.extras["overlap"][::6] == list(WIDE["overlap"])


def test_rows_with_no_label_or_a_label_for_each_trial(read):
    same = LONG[LONG["overlap"] == "same"]
    assert read(same.drop(columns="item")) == read(same)
    main = TRIALS[TRIALS["condition"] != "baseline"]
    assert read(main.assign(item=range(len(main)))) == read(WIDE, conditions=[])
    named = read(LONG.rename(columns={"item": "Set"}), columns={"item": "set"})
    assert (named, named.extras["item"]) == (read(WIDE), read(WIDE).extras["item"])


def test_a_factor_that_alone_parts_the_versions_of_an_item(read):
    far = WIDE.assign(**{c: WIDE[c] + " Time passed." for c in WIDE.columns[3:6]})
    wide = pd.concat([WIDE.assign(lag=0), far.assign(lag=1)], ignore_index=True)
    assert read(melted(wide, "prime", "condition")) == read(wide)
    typed = with_cell(LONG.drop(columns="prime_verb"), 1, "overlap", "Same.")
    assert read(typed) == read(WIDE.drop(columns="prime_verb"))


MISTAKES = {
    "item '3' lacks a row with a pd prime": with_cell(LONG, 12, "condition", "pdd").drop(
        [15, 16, 17]
    ),
    "item '1' lacks a row with a do prime": LONG.drop(4),
    "item '2' lacks a row with a baseline": LONG.drop([8, 11]),
    "item '1' has two rows with a pd prime": LONG.assign(overlap="x", prime_verb="give"),
    "line 3: target_do is 'The vet gave the judge a key.', but": with_cell(
        LONG[::-1][3:6][::-1].reset_index(drop=True).assign(target_do="The vet gave the judge."),
        1,
        "target_do",
        "The vet gave the judge a key.",
    ),
    "line 4: prime is 'NA'": with_cell(LONG, 2, "prime", "NA"),
    "line 3: prime_baseline is 'NA'": with_cell(WIDE, 1, "prime_baseline", "NA"),
    "no condition is do. They are a, baseline, pd": LONG.replace({"condition": {"do": "a"}}),
    "'baseline' is an unknown structure.*column `item`": TRIALS.drop(columns="item"),
    "line 2: .*other way round": LONG.replace({"condition": {"pd": "do", "do": "pd"}}).sort_values(
        "condition", ascending=False, kind="stable"
    ),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_in_a_design_is_named(read, message):
    with pytest.raises(UserError, match=message):
        read(MISTAKES[message])


def test_a_column_of_sentences_is_scored_or_named(read, caplog):
    caplog.set_level(logging.INFO)
    more = WIDE.assign(prime_near="We sat down.", prime_gloss="It is a gift.", prime_id=7)
    more = with_cell(more.assign(prime_far="They ran off."), 0, "prime_far", None)
    assert read(more).control_primes == ("baseline", "near")
    assert "not scored: prime_gloss, prime_far." in caplog.text
    for said in ("has 8 items", "PD, DO, baseline, near", "overlap (same, different)", "a boy.'"):
        assert said in caplog.text
    assert read(more, conditions=["Gloss"]).control_primes == ("gloss",)
    assert read(LONG, conditions=[]) == read(WIDE, conditions=[])
    with pytest.raises(UserError, match="line 2: prime_far is empty"):
        read(more, conditions=["far"])
    with pytest.raises(UserError, match="no column prime_nearr"):
        read(more, conditions=["nearr"])


def test_marked_regions(read):
    marked = WIDE[:1].assign(
        target_pd="who=The vet | gave|what=the key|to the judge|.",
        target_do="The vet|gave the judge the key.",
    )
    (item,) = read(marked).items
    assert item == read(WIDE[:1]).items[0]
    assert parts(item.target) == {
        "who": "The vet",
        "region 2": "gave",
        "what": "the key",
        "region 4": "to the judge",
        "region 5": ".",
    }
    assert "|" in read(marked, region_mark=None, check_rows=False).items[0].target.sentences[0]
    assert marked_regions("妈妈 | 把碗|洗了。", "|")[0] == "妈妈把碗洗了。"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("แมวกินน้ำ", "แ ม ว กิ น น้ ำ"),
        ("人々は「はい」と言った。", "人 々 は 「 は い 」 と 言 っ た 。"),
        ("แมว กิน น้ำ", "แมว กิน น้ำ"),
        ("고양이가 잔다.", "고양이가 잔다 ."),
    ],
)
def test_words_in_scripts_without_spaces(text, words):
    assert [word[0] for word in find_words(text)] == words.split()


def test_a_frame_with_no_verbs_in_two_languages_gets_priming_and_no_slope(experiment, tiny):
    frame = LONG.drop(columns=["prime_verb", "target_verb"]).assign(rate=0.5, note=[1, *"x" * 23])
    frame["prime"] = "Hoor eens. " + frame["prime"]
    result = experiment({"name": "file", "path": frame, "structures": ["DO", "PD"]})
    assert set(result.trials["prime_group"]) == {NO_VERB}
    slow, trial = SlowModel(tiny()), result.trials.iloc[4]
    assert trial["prime"] == "Hoor eens. A nun sang."
    assert trial["logp"] == pytest.approx(slow.logp(trial["target"], trial["prime"]), abs=1e-3)
    assert result.fits.empty
    assert "name no verbs" in result.record["verdict"]["words"]
    assert result.record["priming_effect"]["n"] == 8
    assert set(result.record["against_baseline"]) == {"DO", "PD"}
    assert next(iter(result.figures)) == "priming"
    assert not re.search("nun|judge", json.dumps([result.record, result.findings.numbers]))


def test_a_wrong_factor_is_refused_before_scoring(experiment, tmp_path):
    with pytest.raises(UserError, match=r"factor 'overlapp' .*nearest is 'overlap'"):
        experiment(WIDE, study={"by": "overlapp"}, folder=tmp_path)
    assert "scoring" not in json.loads((tmp_path / "run.json").read_text())["timings"]


def test_the_worked_example(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "items.csv").write_text(SPREADSHEET)
    arguments = shlex.split(examples("stimuli.md", "sh")[0])[3:]
    process = run_command(tmp_path, *arguments, "model=hf", f"model.name={tiny()}")
    assert process.returncode == 0, process.stderr[-2000:]
    assert re.search(r"(?s)has 8 items.*depend on overlap\?.*same minus different", process.stdout)
    (written,) = tmp_path.glob("**/effects.csv")

    model = ife.load_model(tiny())
    monkeypatch.setattr(ife, "load_model", lambda name: model)
    names = {}
    exec(examples("stimuli.md", "python")[0], names)
    pd.testing.assert_frame_equal(names["effects"], pd.read_csv(written), atol=1e-4)
    assert "different" in (tmp_path / "table.tex").read_text()
    assert (tmp_path / "figure.pdf").read_bytes().startswith(b"%PDF")

    # Another scorer's table, in which an item's two versions share their label.
    own = names["result"].trials.drop(columns="item").rename(columns={"file_item": "item"})
    again = ife.analyse_trials(own.sample(frac=1, random_state=0), by=["Overlap"])
    for name in ("effects", "contrasts"):
        pd.testing.assert_frame_equal(
            again.table(name).drop(columns="factor"),
            names["result"].table(name).drop(columns="factor"),
        )


def test_characters_that_share_a_token_are_one_word():
    rows = pa.table({"ends": [[2, 3, 4, 5], [1, 2, 4, 5]], "logps": [[-1.0, -2, -4, -8]] * 2})
    sentence = pd.Series(["妈妈洗碗。"])
    words = word_segments(sentence, rows, np.array([0]), np.array([1]))
    found = words.sums(sentence, rows[:1])
    assert dict(zip(found["name"], found["logp"], strict=True)) == {
        "妈妈": -1,
        "洗碗": -6,
        "。": -8,
    }


def test_a_plain_workbook_reads_as_one_with_formats_does(tmp_path):
    frame = LONG.assign(rate=1 / 3, odd=LONG.index % 2 == 1, note=[None, 2.0, "#N/A"] * 8)
    frame.to_excel(plain := tmp_path / "plain.xlsx", index=False, startrow=2, startcol=1)
    book = openpyxl.load_workbook(plain)
    book.active["Y1"].number_format = "0%"
    book.save(tmp_path / "formats.xlsx")
    one, other = (file_corpus(path=path).build() for path in tmp_path.glob("*.xlsx"))
    assert (one, one.extras) == (other, other.extras)
    assert one == file_corpus(path="none").build(WIDE)


@pytest.mark.parametrize("mode", [{"name": "finetune", "steps": 1}, "vector"], ids=str)
def test_a_baseline_and_a_condition_to_keep_serve_in_other_modes(experiment, mode):
    result = experiment(LONG, mode, study={"by": ["overlap"], "where": "file_item < 4"})
    effects = result.table("effects")
    assert list(effects["items"]) == [3, 3]
    assert effects["after_baseline"].between(0, 1).all()


def test_a_condition_takes_the_files_own_names_and_the_dashboard_shows_the_factors(
    experiment, tmp_path
):
    own = WIDE.assign(item=WIDE["item"] + 100)
    study = {"where": "item != 101 and prime_verb != 'toss'", "by": ["overlap", "target_verb"]}
    result = experiment(own, study=study, folder=tmp_path / "run")
    effects = result.table("effects")
    assert effects["items"].tolist()[:2] == [2, 3]
    with opened(write_dashboard([tmp_path], tmp_path / "d.html").page) as page:
        shown = pd.read_csv(io.StringIO(saved(page, "#factors-csv")))
        assert "same" in page.inner_text("#factors")
    assert shown["priming"].tolist() == pytest.approx(effects["priming"].tolist(), abs=1e-5)
