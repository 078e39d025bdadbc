import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

from ife.analysis.alternation import analyse
from ife.analysis.fitting import band_half_width, fit_line, stars
from tests.simulation import BIASES, priming, simulate


def slopes(results, statistic):
    return [fit.slope for fit in results.lines[statistic].values()]


def test_the_authors_per_verb_values_give_all_of_table_1(reference):
    per_verb = pd.read_csv(reference / "per_verb_concat.csv").groupby(["model", "pronoun"])
    table = pd.read_csv(reference / "table1.csv")
    assert 4 * len(table) == 112
    for row in table.itertuples():
        verbs = per_verb.get_group((row.model, row.pronoun))
        fit = fit_line(verbs["pd_bias"], verbs[f"pd_after_{row.condition[:2].lower()}"])
        for figure in ("slope", "intercept", "r2", "rmse"):
            assert round(getattr(fit, figure), 3) == getattr(row, figure)


def test_a_fit_equals_the_textbook_formulas():
    rng = np.random.default_rng(0)
    x, y = rng.random(22), rng.random(22)
    design = np.column_stack([np.ones(22), x])
    (intercept, slope), (squares,), *_ = np.linalg.lstsq(design, y)
    covariance = squares / 20 * np.linalg.inv(design.T @ design)
    se, t = np.sqrt(covariance[1, 1]), 2.085963
    fit = fit_line(x, y)
    assert vars(fit) == pytest.approx(
        {
            "slope": slope,
            "intercept": intercept,
            "se": se,
            "ci_low": slope - t * se,
            "ci_high": slope + t * se,
            "p": 2 * stats.t.sf(abs(slope / se), 20),
            "r2": 1 - squares / (22 * y.var()),
            "rmse": np.sqrt(squares / 22),
            "n": 22,
        },
        abs=1e-6,
    )
    at = np.array([1, 0.9])
    assert band_half_width(fit, x, at[1:]) == pytest.approx(t * np.sqrt(at @ covariance @ at))


def test_stars():
    levels = [0.5, 0.09, 0.04, 0.009, 0.0009, 0.00009]
    assert list(map(stars, levels)) == ["", "+", "*", "**", "***", "****"]


def test_no_priming_gives_a_published_slope_of_minus_one_21st():
    results = analyse(simulate(priming(size=0)))
    assert results.groups["bias"].to_numpy() == pytest.approx(BIASES)
    assert slopes(results, "published") == pytest.approx([-1 / 21] * 2)
    assert slopes(results, "unprimed") == pytest.approx([-1 / 21] * 2)
    assert slopes(results, "adjusted") == slopes(results, "log_odds") == [0, 0]
    assert results.verdict.ife == "not found"
    assert "published statistic disagrees (PD-PD: found; DO-PD: found)" in results.verdict.words
    assert np.isfinite(results.fits.select_dtypes("number")).all(axis=None)


def test_priming_that_ignores_the_verb_gives_an_adjusted_slope_of_zero():
    results = analyse(simulate(priming(size=0.1)))
    assert slopes(results, "adjusted") == pytest.approx([0, 0], abs=1e-9)
    assert [fit.intercept for fit in results.lines["adjusted"].values()] == pytest.approx(
        [0.55, 0.45]
    )
    assert results.priming.mean == pytest.approx(0.1)
    assert results.verdict.ife == "not found"


@pytest.mark.parametrize(
    ("planted", "conditions", "overall"),
    [
        ([-0.05, -0.12], ["found", "found"], "found"),
        ([0.05, 0.02], ["reversed", "reversed"], "reversed"),
        ([0.05, -0.05], ["reversed", "found"], "not found"),
        ([0.0, -0.05], ["not found", "found"], "not found"),
        ([-1e-4, -1e-4], ["not found", "not found"], "not found"),  # below the scoring tolerance
    ],
)
def test_planted_slopes_are_recovered_and_judged(planted, conditions, overall):
    results = analyse(simulate(priming(0.1, *planted)).sample(frac=1, random_state=0))
    assert slopes(results, "adjusted") == pytest.approx(planted, abs=1e-9)
    assert results.verdict.conditions == dict(zip(["PD-PD", "DO-PD"], conditions, strict=True))
    assert results.verdict.ife == overall
    assert f"is {overall}. PD-PD: {conditions[0]}" in results.verdict.words
    assert f"DO-PD: {conditions[1]}" in results.verdict.words


def test_noisy_null_data_are_called_about_one_time_in_twenty():
    trials = simulate(priming(), targets_per_verb=1)
    prime = pd.factorize(trials["prime"])[0]
    is_pd = trials["target_structure"] == "PD"
    findings = []
    for seed in range(300):
        rng = np.random.default_rng(seed)
        noise = rng.normal(0, 0.2, len(trials)) + is_pd * rng.normal(0, 0.1, 44)[prime]
        findings += analyse(trials.assign(logp=trials["logp"] + noise)).verdict.conditions.values()
    assert 0.025 < np.mean(np.array(findings) != "not found") < 0.075  # 5%, within 3 s.e.


@pytest.mark.parametrize("seed", range(3))
def test_all_statistics_equal_a_slow_calculation_on_an_unbalanced_design(seed):
    rng = np.random.default_rng(seed)
    trials = simulate(priming(), biases=BIASES[::3])
    trials = trials[trials["item"].isin(rng.choice(trials["item"].unique(), 110))].copy()
    alone = {text: rng.normal(-30, 1) for text in sorted({*trials["prime"], *trials["target"]})}
    trials["logp"] += rng.normal(0, 1, len(trials))
    trials["logp_unprimed"], trials["prime_logp"] = (
        trials[c].map(alone) for c in ("target", "prime")
    )
    results = analyse(trials)
    groups = results.groups.set_index("group")

    def unprimed_share(text):
        return expit(alone[text[:-2] + "PD"] - alone[text[:-2] + "DO"])

    for verb in groups.index:
        own = {t for r in ("prime", "target") for t in trials[r][trials[f"{r}_group"] == verb]}
        assert groups["bias"][verb] == pytest.approx(np.mean(list(map(unprimed_share, own))))

    for structure in ("PD", "DO"):
        rows = trials[trials["prime_structure"] == structure]
        pd_rows, do_rows = (rows[rows["target_structure"] == s] for s in ("PD", "DO"))
        log_odds = pd_rows["logp"].to_numpy() - do_rows["logp"].to_numpy()
        verbs, targets = (
            pd.get_dummies(pd_rows[c]).to_numpy(float) for c in ("prime_group", "target")
        )
        expected = {
            "published": expit(log_odds) @ verbs / verbs.sum(0),
            "unprimed": pd_rows["target"].map(unprimed_share).to_numpy() @ verbs / verbs.sum(0),
        }
        for statistic, outcome in (("adjusted", expit(log_odds)), ("log_odds", log_odds)):
            effects = np.linalg.lstsq(np.hstack([verbs, targets]), outcome)[0][: len(groups)]
            expected[statistic] = effects - effects.mean() + outcome.mean()
        for statistic, values in expected.items():
            assert groups[f"{statistic}_{structure}-PD"].to_numpy() == pytest.approx(values)

    test = stats.ttest_rel(groups["published_PD-PD"], groups["published_DO-PD"])
    assert (results.priming.ci_low, results.priming.ci_high) == pytest.approx(
        test.confidence_interval()
    )


@pytest.mark.parametrize("verbs", [1, 2])
def test_too_few_verbs_give_the_reason_and_no_fit(verbs):
    trials = simulate(priming())
    results = analyse(trials[trials["prime_group"] < f"v{verbs:02}"])
    assert results.fits.empty
    assert len(results.groups) == verbs
    assert f"at least 3 prime verbs, and this corpus has {verbs}" in results.verdict.words
    assert "+0.100" in results.words[0]


def test_verbs_of_one_bias_give_the_reason_and_no_fit():
    results = analyse(simulate(priming(), biases=np.full(4, 0.5)))
    assert results.fits.empty
    assert "same bias" in results.verdict.words


def test_verbs_that_share_no_targets_get_no_adjusted_slope():
    trials = simulate(priming())
    results = analyse(trials.assign(target=trials["target"] + trials["prime_group"]))
    assert set(results.fits["statistic"]) == {"published", "unprimed"}
    assert results.verdict.ife == "not tested"
    assert not results.groups.isna().any(axis=None)
