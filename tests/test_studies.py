"""Whole jobs on other corpora, beside the slow reference."""

import numpy as np
import pandas as pd
import pytest
import torch

import ife
from ife.records import Request
from tests.completion_server import serving
from tests.conftest import GPT2, small
from tests.settings import local_model, server_model
from tests.slow_reference import SlowModel
from tests.test_corpus_file import ROWS, written

KEYS = ["item", "prime_structure", "target_structure"]
SURROUNDED = small(primes_in_a_row=2, fillers=1, neutral=True)


@pytest.fixture(scope="module")
def surrounded(experiment):
    return experiment(SURROUNDED, study={"name": "priming", "gradient_norms": True})


def test_a_prime_among_other_sentences_equals_the_slow_reference(surrounded, tiny):
    trials, slow = surrounded.trials, SlowModel(tiny())
    assert trials.groupby("item").size().eq(6).all()
    for row in trials.sample(12, random_state=0).itertuples():
        assert row.context.count(".") == 3
        assert row.logp == pytest.approx(slow.logp(row.target, row.context), abs=1e-3)
        assert row.prime_logp == pytest.approx(slow.logp(row.prime), abs=1e-3)


@pytest.mark.parametrize("update", ["lora", "full"])
@pytest.mark.usefixtures("blank_figures")
def test_fine_tuning_takes_the_sentences_in_turn(experiment, tiny, update):
    mode, optimizer = (
        {"name": "finetune", "update": update, "steps": 2},
        {"name": "adam", "lr": 1e-3},
    )
    trials = experiment(SURROUNDED, mode, optimizer).trials
    for row in trials.groupby("prime_structure").sample(1, random_state=0).itertuples():
        slow = SlowModel(tiny())
        assert row.prime_logp == pytest.approx(slow.logp(row.prime), abs=1e-3)
        if update == "lora":
            slow.add_lora()
        for sentence in row.context.replace(". ", ".\n").splitlines():
            slow.train(sentence, torch.optim.Adam, 1e-3, steps=2)
        assert row.logp == pytest.approx(slow.logp(row.target), abs=1e-3)


def test_the_further_priming_effects_equal_their_definitions(surrounded):
    logp = surrounded.trials.set_index(KEYS)["logp"].unstack(KEYS[1:])
    record = surrounded.record
    assert record["sinclair_effect"]["DO"]["mean"] == pytest.approx(
        (logp["DO", "DO"] - logp["PD", "DO"]).mean()
    )
    share = {
        prime: 1 / (1 + np.exp(logp[prime, "DO"] - logp[prime, "PD"]))
        for prime in ("PD", "neutral")
    }
    assert record["against_neutral"]["PD"]["mean"] == pytest.approx(
        (share["PD"] - share["neutral"]).mean()
    )
    by_region = surrounded.table("region_effects").groupby("target_structure")["effect"].sum()
    assert by_region.to_dict() == pytest.approx(
        {s: e["mean"] for s, e in record["sinclair_effect"].items()}
    )


@pytest.mark.usefixtures("blank_figures")
def test_tokens_words_and_regions_sum_to_the_sentence(experiment, tiny, monkeypatch):
    monkeypatch.setattr("ife.studies.priming.breakdown._TRIALS_AT_ONCE", 501)
    result, slow = experiment(small("nopronoun")), SlowModel(tiny())
    trials = result.trials.set_index(KEYS).sort_index()
    for level in ("tokens", "words", "regions"):
        sums = result.table(level).groupby(KEYS).sum()
        for column in sums.filter(like="logp"):
            assert sums[column].to_numpy() == pytest.approx(trials[column], abs=1e-6)
    assert result.table("tokens").groupby(KEYS)["token"].sum().tolist() == trials["target"].tolist()

    key, row = (300, "DO", "PD"), trials.loc[300, "DO", "PD"]
    regions, words = (
        result.table(name).set_index(KEYS).sort_index().loc[key] for name in ("regions", "words")
    )
    assert " ".join(regions["region"]) == "subject verb theme preposition recipient full stop"
    assert words["word"].tolist() == [*row["target"][:-1].split(), "."]
    so_far = [slow.logp(" ".join(words["word"][:count]), row["prime"]) for count in (2, 3, 5, 6, 8)]
    assert regions["logp"].cumsum()[:5].tolist() == pytest.approx(so_far, abs=1e-3)


def test_error_signals_equal_the_slow_reference(surrounded, tiny):
    primes, slow = surrounded.table("primes"), SlowModel(tiny())
    assert primes.filter(regex="^surprisal_").sum(axis=1).to_numpy() == pytest.approx(
        primes["surprisal"]
    )
    for row in primes.sample(3, random_state=0).itertuples():
        subject = " ".join(row.prime.split()[:2])
        assert row.surprisal_subject == pytest.approx(-slow.logp(subject), abs=1e-3)
        slow.network.zero_grad()
        slow.loss(row.prime).backward()
        whole, second = (
            torch.cat([weight.grad.flatten() for weight in part.parameters()]).norm().item()
            for part in (slow.network, slow.block(2))
        )
        assert (row.gradient_norm, row.gradient_norm_layer_2) == pytest.approx(
            (whole, second), rel=1e-3
        )
        assert set(surrounded.trials.query("prime == @row.prime")["prime_gradient_norm"]) == {
            row.gradient_norm
        }


def test_norms_become_the_x_axis(experiment, tmp_path):
    norms = {"give": 0.2, "take": 0.9, "send": 0.5, "sell": 0.7, "yodel": 1.0}
    (tmp_path / "norms.csv").write_bytes(written([["verb", "bias"], *norms.items()]))
    result = experiment(small(), study={"name": "priming", "norms": tmp_path / "norms.csv"})
    own = experiment(small()).groups.set_index("group").loc[result.groups["group"]]
    assert result.groups["model_bias"].tolist() == own["bias"].tolist()
    fit = result.fits.set_index(["statistic", "condition"]).loc["adjusted", "DO-PD"]
    slope = np.polyfit(own.index.map(norms), own["adjusted_DO-PD"], 1)[0]
    assert (fit["n"], fit["slope"]) == (4, pytest.approx(slope))
    assert "4 of 22 prime verbs" in repr(result)
    assert "n = 4 verbs" in result.figures["norms"].axes[0].get_title()


def test_a_users_columns_travel_as_text_and_never_replace_ours(experiment, tmp_path):
    titles, cells = ["item", "logp", "=sum, of it"], ["a1", "-2.5", "@x;=1"]
    (tmp_path / "my.csv").write_bytes(
        written([ROWS[0] + titles, *(row + cells for row in ROWS[1:])])
    )
    result = experiment({"name": "file", "path": tmp_path / "my.csv"})
    assert result.trials.iloc[0, -3:].to_dict() == {
        "file_item": "a1",
        "file_logp": -2.5,
        titles[2]: "@x;=1",
    }
    assert pd.read_csv(result.folder / "trials.csv")["'=sum, of it"][0] == "'@x;'=1"


def test_structures_of_any_name_run_but_need_an_order_for_norms(experiment, tmp_path):
    rows = [
        [verb, f"A {n} {verb}.", f"{verb.title()} a {n}."]
        for verb in ("sat", "ran", "ate")
        for n in ("cat", "dog")
    ]
    (tmp_path / "my.csv").write_bytes(written([["verb", "neutral", "marked"], *rows]))
    corpus = {"name": "file", "path": tmp_path / "my.csv"}
    assert set(experiment(corpus).fits["condition"]) == {"marked-marked", "neutral-marked"}
    with pytest.raises(ife.UserError, match="lean towards marked or neutral"):
        experiment(corpus, study={"name": "priming", "norms": "any.csv"})


def test_a_design_that_cannot_separate_verb_from_target_says_so(experiment):
    result = experiment(small(shared="verb", targets_per_verb=2))
    assert set(result.fits["statistic"]) == {"published", "unprimed"}
    assert "no adjusted slope" in result.record["verdict"]["words"]


@pytest.mark.parametrize(
    "mode", ["concat", {"name": "finetune", "steps": 1}], ids=["concat", "lora"]
)
def test_a_task_scores_the_answer_alone(experiment, mode):
    template = "The capital of {country}, which is a large city, is {answer}."
    corpus = {"name": "capitals", "demonstrations": 6, "targets": 3, "template": template}
    result, slow = experiment(corpus, mode, model=GPT2), SlowModel(GPT2)
    assert set(result.fits["condition"]) == {"demonstration"}
    for row in result.trials[::4].itertuples():
        question, shown = (text.rpartition(" is ")[0] + " is" for text in (row.target, row.prime))
        assert row.logp_unprimed == pytest.approx(slow.logp(row.target_answer, question), abs=1e-3)
        assert row.prime_logp == pytest.approx(slow.logp(row.prime_answer, shown), abs=1e-3)
        assert row.prime_answer_tokens == len(slow.tokenizer.encode(f" {row.prime_answer}"))
        if mode == "concat":
            assert row.logp == pytest.approx(
                slow.logp(row.target_answer, f"{row.prime} {question}"), abs=1e-3
            )


@pytest.mark.usefixtures("blank_figures")
def test_accuracy_is_that_of_greedy_decoding(experiment, tmp_path):
    pairs = {
        "Barack": "Obama",
        "Hong": "Kong",
        "Kuala": "Lumpur",
        "Los": "Pollos",
        "Saudi": "Arabia Felix",
    }
    (tmp_path / "own.csv").write_bytes(written([["start", "answer"], *pairs.items()]))
    corpus = {"name": "addition", "task": tmp_path / "own.csv", "template": "{start} {answer}."}
    result, slow = (
        experiment(corpus | {"demonstrations": 3, "targets": 2}, model=GPT2),
        SlowModel(GPT2),
    )

    def is_greedy(start, answer):
        whole, prompt = slow.tokens(f"{start} {answer}"), torch.tensor([slow.tokens(start)])
        return slow.network.generate(prompt, max_length=len(whole))[0].tolist() == whole

    right = sum(is_greedy(*pair) for pair in pairs.items())
    assert 0 < right < 5
    shown = result.trials.query("prime_structure == 'demonstration'")
    primed = [
        is_greedy(f"{row.prime} {row.target_start}", row.target_answer)
        for row in shown.itertuples()
    ]
    assert shown["correct"].tolist() == primed
    assert result.record["accuracy"] == {"unprimed": right / 5, "n": 5, "primed": np.mean(primed)}
    assert (
        ife.analyse_trials(result.folder / "trials.csv").record["accuracy"]
        == result.record["accuracy"]
    )


def test_a_served_model_gives_the_same_margins(tiny):
    requests = [Request("31 + 67 = 98"), Request("The pilot sent it.", "A chef left.")]
    with serving(tiny()) as server:
        served = server_model(name="any", base_url=server.url).load().margins(requests)
    for one, other in zip(served, local_model(name=tiny()).load().margins(requests), strict=True):
        assert one.logps == pytest.approx(other.logps, abs=1e-3)


def test_pairs_are_scored_in_their_order(tiny):
    pairs = [
        ("A chef left.", "The map."),
        ("", "The map."),
        ("A cup.", "It fell."),
        ("A chef left.", "The map."),
    ]
    table, slow = ife.score_pairs(ife.load_model(tiny()), pairs), SlowModel(tiny())
    assert table["logp"].tolist() == pytest.approx([slow.logp(t, p) for p, t in pairs], abs=1e-3)
    assert table["logp_unprimed"].tolist() == pytest.approx(
        [slow.logp(t) for _, t in pairs], abs=1e-3
    )


def test_records_are_scored_by_their_values_and_nothing_else_is_a_pair(tiny):
    model, pair = ife.load_model(tiny()), ("A chef left.", "The map.")
    record = {"target": pair[1], "prime": pair[0]}
    expected = ife.score_pairs(model, [pair])
    for pairs in ([record], pd.DataFrame([record])):
        pd.testing.assert_frame_equal(ife.score_pairs(model, pairs), expected, check_like=True)
    wrong = (
        {pair: 1},
        record,
        [set(pair)],
        [{"a": "b", "c": "d"}],
        ["ab"],
        [(pair[0], "NA")],
        [(np.nan, "A.")],
    )
    for pairs in wrong:
        with pytest.raises(ife.UserError, match=r"Give a|missing value"):
            ife.score_pairs(model, pairs)


def test_the_api_names_a_mistake(experiment):
    for corpus, named in (
        ("datives", "no corpus=datives"),
        (small(size=3), "corpus.size is not"),
        ("file", "corpus.path has no"),
    ):
        with pytest.raises(ife.UserError, match=named):
            experiment(corpus)
