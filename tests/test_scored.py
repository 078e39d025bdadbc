"""Tables of trials that are scored already."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from ife.corpus.files.scored import read_scored
from ife.records import UserError
from ife.runs.files import write_table

RELEASED = Path(__file__).with_name("released")
WORDS = [("lend", "lent", "to"), ("bake", "baked", "for"), ("owe", "owed", "to")]


def sentence(verb, structure, recipient):
    _, form, preposition = verb
    rest = f"{recipient} a bun" if structure == "DO" else f"a bun {preposition} {recipient}"
    return f"the nun {form} {rest} ."


def make_trials():
    rng, rows, alone = np.random.default_rng(0), [], {}
    for item, (prime, target) in enumerate(product(WORDS, WORDS), 1):
        for first, second in product(("PD", "DO"), repeat=2):
            texts = sentence(prime, first, "us"), sentence(target, second, "the vet")
            unprimed = [alone.setdefault(text, -rng.gamma(30)) for text in texts[::-1]]
            design = item, prime[0], first, texts[0], target[0], second, texts[1]
            rows.append([*design, -rng.gamma(30), *unprimed])
    roles = [f"{r}{part}" for r in ("prime", "target") for part in ("_group", "_structure", "")]
    return pd.DataFrame(rows, columns=["item", *roles, "logp", "logp_unprimed", "prime_logp"])


TRIALS = make_trials()


def read(source, **settings):
    unset = dict.fromkeys(["structures", "unprimed", "encoding", "sheet", "columns"])
    return read_scored(source, **unset | settings)


@pytest.mark.parametrize("form", ["frame", "parquet", "csv", "german", "xlsx"])
def test_any_form_and_order_gives_the_same_trials(tmp_path, form):
    expected = TRIALS.assign(set=TRIALS["item"] % 2, same=TRIALS["item"] > 4, rate=TRIALS["logp"])
    own = expected.sample(frac=1, random_state=1).sort_values("item", kind="stable")
    own = own.assign(prime_structure=own["prime_structure"].str.lower())
    own = own.assign(target_group=own["target_group"].str.upper()).rename(columns={"logp": "LP"})
    source = tmp_path / f"my.{form}"
    {
        "frame": lambda: None,
        "parquet": lambda: own.set_index("item").to_parquet(source),
        "csv": lambda: own.to_csv(source),
        "german": lambda: own.to_csv(source, sep=";", decimal=",", encoding="utf-16"),
        "xlsx": lambda: own.to_excel(source, index=False),
    }[form]()
    trials, structures = read(own if form == "frame" else source, columns={"logp": "lp"})
    assert structures == ("PD", "DO")
    assert_frame_equal(trials, expected, rtol=1e-14)


def test_labels_controls_and_absent_scores():
    control = TRIALS[4:6].assign(prime_structure="alone", prime="we sat .", prime_group="sit")
    own = pd.concat([control, TRIALS[:8]]).iloc[:, :8]
    trials, structures = read(
        own.assign(item="s" + own["item"].astype(str)), structures=["do", "pd"]
    )
    assert structures == ("do", "pd")
    assert list(trials) == [*TRIALS.columns[:8], "file_item"]
    assert list(trials["item"]) == [1] * 6 + [2] * 4
    assert list(trials["file_item"]) == ["s2"] * 6 + ["s1"] * 4
    assert list(trials["prime_structure"][:6]) == ["do", "do", "pd", "pd", "alone", "alone"]
    assert list(trials["logp"]) == list(TRIALS["logp"][[7, 6, 5, 4, 5, 4, 3, 2, 1, 0]])
    assert set(trials["prime_group"]) == {"lend"}


def own_tables():
    task = TRIALS[::4].assign(prime_structure="demonstration", target_structure="answer")
    task = task.assign(prime="-5 + 2 = -3", prime_group="-5 + 2 = -3", target_group="Up; =down")
    task = task.assign(prime_a="12", prime_correct=True, **{"=x": "@home"})
    yield task.reset_index(drop=True), ("answer",)
    names = {"PD": "SOV", "DO": "OSV"}
    yield TRIALS.replace({"prime_structure": names, "target_structure": names}), ("SOV", "OSV")
    yield pd.read_parquet(RELEASED / "run-1-finetune" / "trials.parquet"), ("PD", "DO")


@pytest.mark.parametrize(("expected", "structures"), list(own_tables()))
def test_the_jobs_own_csv_reads_back_exactly(tmp_path, expected, structures):
    write_table(expected, tmp_path / "trials.csv")
    trials, found = read(tmp_path / "trials.csv")
    assert found == structures
    assert_frame_equal(trials, expected, check_exact=True)


def changed(row, column, value):
    trials = TRIALS.astype({column: object})
    trials.loc[row, column] = value
    return trials


MISTAKES = {
    "line 38: item 2 with a PD prime and a DO target is there twice": pd.concat(
        [TRIALS, TRIALS[5:6]]
    ),
    "line 6: item 2 is half a pair": TRIALS.drop([6, 7]),
    "line 38: item 1 is half a pair": pd.concat([TRIALS, TRIALS[:1].assign(prime_structure="x")]),
    "line 7: 'DOO' is an unknown structure": changed(5, "target_structure", "DOO"),
    "line 8: item 2 has another target in": changed(6, "target", "a pig ran ."),
    "line 8: item 2 has another prime_group": changed(6, "prime_group", "sell"),
    "line 5: prime_group is 'NA'": changed(3, "prime_group", "NA"),
    "line 5: logp is empty": changed(3, "logp", None),
    "line 5: prime_logp is -inf": changed(3, "prime_logp", -np.inf),
    "line 2: logp is .*surprisals": TRIALS.assign(logp=-TRIALS["logp"]),
    "line 5: logp_unprimed is 31, .*surprisals": changed(3, "logp_unprimed", 31),
    "logp is .*probabilities": TRIALS.assign(logp=np.exp(TRIALS["logp"])),
    "has no column logp": TRIALS.drop(columns="logp"),
    "has no rows": TRIALS[:0],
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named_with_its_row(tmp_path, message):
    MISTAKES[message].to_csv(tmp_path / "my.csv", index=False)
    with pytest.raises(UserError, match=message):
        read(tmp_path / "my.csv")
    with pytest.raises(UserError, match="The table"):
        read(MISTAKES[message])


def test_the_authors_layouts_with_their_unprimed_file(tmp_path):
    names = {
        f"{role}{old}": f"{role}{new}"
        for role in ("prime", "target")
        for old, new in (("", "_sentence"), ("_group", "_verb"))
    }
    rows = TRIALS.iloc[:, 1:8].rename(columns=names | {"logp": "log_prob"})
    pairs = rows[3::4].filter(regex="sentence|verb").assign(prime_det="THE")
    for role in ("prime", "target"):
        pairs[f"{role}_prep"] = pairs[f"{role}_verb"].map({word[0]: word[2] for word in WORDS})
        pairs[f"{role}_verb"] = pairs[f"{role}_verb"].str.upper()
    for (prime, target), some in TRIALS.groupby(["prime_structure", "target_structure"]):
        pairs[f"{prime}-{target}"] = some["logp"].to_numpy()
    pairs.to_csv(tmp_path / "pairs.csv", index=False)
    alone = pd.concat(
        TRIALS[columns].set_axis(["text", "sen_prob_nospace"], axis=1)
        for columns in (["target", "logp_unprimed"], ["prime", "prime_logp"])
    ).drop_duplicates()
    alone.to_csv(unprimed := tmp_path / "unprimed.csv", index=False)

    trials, _ = read(tmp_path / "pairs.csv", unprimed=unprimed)
    assert_frame_equal(trials, TRIALS.assign(prime_det="THE"), check_exact=True)
    trials, _ = read(rows.sort_values("target_structure", kind="stable"), unprimed=unprimed)
    assert_frame_equal(trials, TRIALS, check_exact=True)

    alone[:-1].to_csv(unprimed, index=False)
    with pytest.raises(UserError, match=r"line 8: .*no score for 'the nun owed us a bun \.'"):
        read(tmp_path / "pairs.csv", unprimed=unprimed)
    with pytest.raises(UserError, match="row 1: target_sentence is not a double object"):
        read(pairs.assign(target_sentence="the nun lent a bun to the vet ."))
