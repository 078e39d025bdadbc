"""Controls, `net`, and the verdict that rests on them."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from scipy.special import expit, logit

from ife.analysis.breakdown import prime_effects
from ife.records import UserError
from ife.report.priming import priming_findings
from tests.simulation import analyse, crossed_study, noisy_study, priming, simulate, task_study


@pytest.fixture(autouse=True)
def no_resampling(monkeypatch):
    monkeypatch.setattr("ife.analysis.priming.FEWEST_VERBS", np.inf)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def slopes(results, statistic):
    return [fit.slope for fit in results.lines[statistic].values()]


def test_the_preposition_and_the_verbs_own_pull_are_taken_out(rng):
    trials = crossed_study(rng, slope=-0.05, pull=0.08, noise=0, alone=3)
    results = analyse(trials.sample(frac=1, random_state=0))
    assert results.effects["controls"] == ["prime_preposition"]  # read from the twins
    assert slopes(results, "controlled") == pytest.approx([0.03, 0.03])
    assert slopes(results, "net") == pytest.approx([-0.05, -0.05])
    assert results.lines["alone"]["alone-PD"].slope == pytest.approx(0.08)
    assert (results.verdict.ife, results.verdict.net.ife) == ("absent", "found")
    assert results.effects["variance"]["net"]["DO-PD"]["n_sets"] == 3

    written = trials.assign(prime_preposition=trials["prime"].str.extract(" (to|for) ")[0])
    assert slopes(analyse(written), "controlled") == pytest.approx([0.03, 0.03])
    plain = analyse(trials, controls=[])
    assert slopes(plain, "controlled") == pytest.approx(slopes(results, "adjusted"))
    assert min(slopes(plain, "controlled")) > 0.05


def test_controls_of_every_kind_equal_a_regression_with_dummies(rng):
    trials = crossed_study(rng, verbs=12, sets=4, slope=-0.1)
    items = trials["item"].to_numpy()
    trials["shift"] = rng.normal(size=items.max() + 1)[items]  # also a column of the pairs
    trials["tense"] = rng.choice(["past", "now", "later"], items.max() + 1)[items]
    trials["logp"] += (trials["target_structure"] == "PD") * 0.1 * trials["shift"]
    verbs = sorted(set(trials["prime_group"]))
    norms = pd.DataFrame({"bias": rng.random(12), "frequency": 1e9 * rng.random(12)}, index=verbs)
    results = analyse(trials, norms=norms, controls=["shift", "tense", "frequency"])

    rows = trials.query("prime_structure == 'DO' and target_structure == 'PD'")
    rows = rows.join(norms, on="prime_group").assign(y=expit(rows["logp"] + 30))
    formula = "y ~ bias + shift + tense + I(frequency / 1e9) + C(target)"
    slope = smf.ols(formula, rows).fit().params["bias"]
    assert results.lines["controlled"]["DO-PD"].slope == pytest.approx(slope, rel=0.01)
    groups = results.groups
    drawn = np.polyfit(groups["bias"], groups["controlled_DO-PD"], 1)[0]
    assert drawn == pytest.approx(results.lines["controlled"]["DO-PD"].slope)


def test_where_only_sets_vary_the_interval_is_that_of_their_own_slopes(rng):
    trials = crossed_study(rng, sets=5, of_set=0.05, noise=0)
    own = [
        analyse(rows.drop(columns="set")).lines["controlled"]["PD-PD"].slope
        for _, rows in trials.groupby("set")
    ]
    fit, test = analyse(trials).lines["controlled"]["PD-PD"], stats.ttest_1samp(own, 0)
    assert (fit.ci_low, fit.ci_high) == pytest.approx(test.confidence_interval())
    assert fit.p == pytest.approx(test.pvalue)


def test_sets_that_stretch_the_biases_widen_the_interval(rng):
    """The outcomes are the same in all sets, but each set alone gives another slope."""
    trials = crossed_study(rng, sets=4, slope=-0.1, noise=0)
    bias = 0.5 + (expit(trials["prime_logp"] + 40) - 0.5) * (0.85 + 0.1 * trials["set"])
    fit = analyse(trials.assign(prime_logp=-40 + logit(bias))).lines["controlled"]["DO-PD"]
    assert (fit.slope, fit.se) == pytest.approx((-0.1, 0.1 * stats.sem([0.85, 0.95, 1.05, 1.15])))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(8))
def test_any_handful_of_items_gives_finite_numbers_or_a_reason(seed):
    rng = np.random.default_rng(seed)
    if seed % 2:
        trials, structures = task_study(rng).query("prime_group < 5 and target < 4"), ("answer",)
    else:
        trials, structures = crossed_study(rng, verbs=6, sets=3, alone=2), ("PD", "DO")
    items = rng.choice(trials["item"].unique(), rng.integers(1, 40))
    results = analyse(trials, structures, kept=trials["item"].isin(items))
    assert np.isfinite(results.fits.loc[:, "slope":"n"].astype(float)).all(axis=None)
    assert not results.groups.isna().any(axis=None)
    assert results.verdict.conditions or "not tested: " in results.verdict.words
    json.dumps(priming_findings(results, None, pd.DataFrame(), {}).sections, allow_nan=False)


def test_a_control_that_cannot_serve_gets_a_message_or_a_stated_consequence(rng):
    trials = crossed_study(rng, verbs=12, sets=10).assign(
        same=1,
        gappy=lambda t: (t["item"] % 3).where(t["item"] != 30),
        length=lambda t: t["item"] % 7,
    )
    for name, message in (
        ("lenght", "no column of the trials or the norms. The nearest is 'length'"),
        ("gappy", "no value for item 30, whose prime group is 'v001'"),
        ("prime", "text with 120 different values"),
    ):
        with pytest.raises(UserError, match=message):
            analyse(trials, controls=[name])
    assert analyse(trials, controls=["gappy"], kept=trials["item"] != 30).verdict.conditions

    idle = analyse(trials.eval("twice = 2 * length"), controls=["same", "set", "length", "twice"])
    assert re.findall(r"control (\w+) changes nothing", " ".join(idle.words)) == [
        "same",
        "set",
        "twice",
    ]
    expected = analyse(trials, controls=["length"]).fits
    pd.testing.assert_frame_equal(idle.fits, expected)
    verdict = analyse(trials, controls=["prime_group"]).verdict
    assert (verdict.ife, "no difference in bias" in verdict.words) == ("not tested", True)


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        (
            {"verbs": 12, "noise": 0.03},
            r"about \d+ prime verbs should .* more sets alone would not",
        ),
        (
            {"sets": 4, "of_set": 0.08, "noise": 0.002},
            r"about \d+ sets should .* verbs alone would not",
        ),
        ({"verbs": 12, "sets": 4, "of_set": 0.1, "noise": 0.03}, r"both about \d+ prime verbs and"),
    ],
)
def test_an_inconclusive_verdict_names_the_size_that_limits_it(settings, advice):
    verdict = analyse(crossed_study(np.random.default_rng(2), **settings)).verdict
    assert verdict.ife == "inconclusive"
    assert re.search(advice, verdict.words), verdict.words


def test_the_bound_divides_absent_from_inconclusive_on_any_scale_of_norms(rng):
    trials = crossed_study(rng, verbs=12, noise=0.03)
    reach = -min(fit.ci_low for fit in analyse(trials).lines["controlled"].values())
    assert analyse(trials, bound=1.01 * reach).verdict.ife == "absent"
    assert analyse(trials, bound=0.99 * reach).verdict.ife == "inconclusive"
    ratings = 100 * analyse(trials).groups.set_index("group")[["bias"]]
    assert analyse(trials, norms=ratings).verdict.ife == "inconclusive"


def test_a_slope_with_nothing_primed_is_not_tested():
    results = analyse(simulate(priming(0, -0.1, -0.1)))
    assert slopes(results, "controlled") == pytest.approx([-0.1, -0.1])
    assert (results.verdict.ife, results.verdict.conditions) == ("not tested", {})
    assert results.verdict.words.endswith("anything was primed.")


def test_priming_that_a_few_sets_cannot_show_asks_for_more(rng):
    trials = crossed_study(rng, sets=3)
    is_lowered = trials.eval("set == 0 and prime_structure == 'PD' and target_structure == 'PD'")
    results = analyse(trials.assign(logp=trials["logp"] - 0.6 * is_lowered))
    assert results.priming.ci_low < 0 < results.priming.mean
    assert results.verdict.ife == "not tested"
    assert "more stimuli may settle" in results.verdict.words


def test_one_set_is_not_tested(rng):
    assert "one set" in analyse(crossed_study(rng, sets=1, slope=-0.1)).verdict.words


def test_shuffled_biases_find_nothing(rng):
    trials = crossed_study(rng, verbs=20, sets=4, slope=-0.1)
    norms = analyse(trials).groups.set_index("group")[["bias"]]
    assert analyse(trials, norms=norms).verdict.ife == "found"
    shuffled = (norms.assign(bias=rng.permutation(norms["bias"])) for _ in range(20))
    verdicts = [analyse(trials, norms=each, controls=[]).verdict.ife for each in shuffled]
    assert verdicts.count("found") + verdicts.count("partial") <= 2


def test_pooled_seeds_are_a_sample_and_one_seed_names_its_pronouns(rng):
    runs = [
        noisy_study(rng, slope).assign(seed=seed, prime_recipient=pronoun)
        for seed, (slope, pronoun) in enumerate({-0.15: "her", -0.05: "me", 0.05: "us"}.items())
    ]
    one = analyse(runs[0])
    assert one.verdict.ife == "found"
    assert "limited to these prime recipients (her)" in one.words[-1]
    pooled = pd.concat(runs, ignore_index=True).eval("item = item + 10000 * seed")
    assert analyse(pooled).verdict.ife == "inconclusive"
    results = analyse(pooled.assign(target=pooled["target"] + pooled["seed"].astype(str)))
    assert results.verdict.ife == "inconclusive"
    assert "seeds" in results.verdict.words
    assert slopes(results, "controlled") == pytest.approx([-0.05, -0.05], abs=0.03)


def test_pooled_crossed_runs_may_have_drawn_different_verbs(rng):
    trials = crossed_study(rng, slope=-0.05, noise=0, alone=8)
    verb, is_first = trials["prime_group"].str[1:].astype(int), trials["set"] < 4
    results = analyse(trials[np.where(is_first, verb < 20, verb >= 10)].assign(seed=is_first * 1))
    assert slopes(results, "controlled") + slopes(results, "net") == pytest.approx([-0.05] * 4)


@pytest.mark.parametrize(
    ("settings", "verdict", "words"),
    [
        ({"true": 0.1, "control": 0.05}, "found", "lies above 0"),
        ({"true": 0.3, "control": 0.3}, "absent", "rules out a slope above +0.03"),
        ({"true": 0.3, "accuracy": 0.1}, "not tested", "cannot do the task"),
        ({"true": 0.3, "gain": -0.2}, "not tested", "helps more than its control"),
    ],
)
def test_a_task_is_judged_on_true_minus_control(rng, settings, verdict, words):
    results = analyse(task_study(rng, **settings), ("answer",))
    planted = settings["true"] - settings.get("control", 0)
    assert slopes(results, "net") == pytest.approx([planted], abs=0.01)
    assert slopes(results, "controlled") == pytest.approx([settings["true"]], abs=0.01)
    assert results.verdict.ife == results.verdict.net.ife == verdict
    assert words in results.verdict.words
    primed = results.effects["accuracy"]["primed"]
    assert primed == pytest.approx(settings.get("accuracy", 0.9), abs=0.05)


def test_a_task_needs_a_control_and_some_accuracy(rng):
    trials = task_study(rng, true=0.3)
    without = analyse(trials.query("prime_structure != 'control'"), ("answer",))
    assert "not tested: 40 of the 40 demonstrations lack a control" in without.verdict.words
    unknown = trials.drop(columns="correct")
    assert analyse(unknown, ("answer",)).verdict.ife == "not tested"
    assert analyse(unknown.assign(target_correct=True), ("answer",)).verdict.ife == "found"


def test_the_terminal_and_the_page_give_the_answer_first(rng, tmp_path):
    results = analyse(crossed_study(rng, verbs=200, sets=4, slope=-0.05, alone=2))
    findings = priming_findings(results, None, prime_effects(results.pairs)[[]], {})
    order = ["Does the model favour", "PD prime: X v0 it", "PD is the prepositional", "is primed: "]
    order += ["so the inverse frequency effect is found.", "PD-PD is found"]
    places = list(map(" ".join(findings.summary.split()).index, order))
    assert places == sorted(places)
    assert "bootstrap" not in findings.summary
    record = json.loads(json.dumps(findings.sections, allow_nan=False))
    assert record["verdict"]["net"]["ife"] == results.verdict.net.ife
    assert set(record["variance"]["controlled"]["PD-PD"]) > {"verbs", "sets", "residual"}
    figure = findings.figure("verb_bias", "Title")
    assert [len(axes.get_xticklabels()) for axes in figure.axes] == [50] * 4


def test_seeds_that_repeat_the_same_sentences_narrow_nothing(rng):
    one = noisy_study(rng, -0.02)
    again = pd.concat([one.assign(seed=n, item=one["item"] + 10000 * n) for n in range(4)])
    once, pooled = analyse(one), analyse(again.reset_index(drop=True))
    assert pooled.priming.ci_low == pytest.approx(once.priming.ci_low)
    for condition, fit in once.lines["controlled"].items():
        assert pooled.lines["controlled"][condition].ci_low == pytest.approx(fit.ci_low, abs=1e-4)


@pytest.mark.parametrize("columns", [{}, {"set": 1}])
def test_priming_that_depends_on_the_targets_verb_gets_their_interval(rng, columns):
    trials, pushes = simulate(priming(0), targets_per_verb=8), rng.normal(0.05, 0.3, 22)
    is_moved = (trials["prime_structure"] == "PD") & (trials["target_structure"] == "PD")
    trials["logp"] += is_moved * pushes[trials["target_group"].str[1:].astype(int)]
    results = analyse(trials.assign(**columns))
    shares = results.pairs.pivot_table("share", "target_group", "prime_structure")
    expected = stats.ttest_rel(shares["PD"], shares["DO"]).confidence_interval()
    assert (results.priming.ci_low, results.priming.ci_high) == pytest.approx(expected, abs=0.003)


def test_norms_of_the_other_structure_and_placeholder_scores_invent_no_effect(rng):
    trials = crossed_study(rng, slope=0.1)
    norms = 1 - analyse(trials).groups.set_index("group")[["bias"]]
    verdict = analyse(trials, norms=norms).verdict
    assert (verdict.ife, "run against" in verdict.words) == ("not tested", True)
    blank = analyse(simulate(priming()).assign(prime_logp=-1.0))
    assert blank.groups["bias"].to_numpy() == pytest.approx(np.linspace(0.2, 0.8, 22))


def test_numbers_as_text_are_one_control_and_small_slopes_keep_their_digits(rng):
    trials = crossed_study(rng, slope=-0.05).assign(rate=lambda t: t["item"] % 7 / 2)
    as_text = analyse(trials.astype({"rate": str}), controls=["rate"])
    pd.testing.assert_frame_equal(as_text.fits, analyse(trials, controls=["rate"]).fits)
    ratings = 100 * as_text.groups.set_index("group")[["bias"]]
    assert re.search(r"its slope is -0\.000[3-6]\d ", analyse(trials, norms=ratings).verdict.words)
