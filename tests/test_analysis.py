import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from scipy.special import expit, logit

from ife.analysis.breakdown import prime_effects
from ife.analysis.fitting import fit_line, stars
from ife.report.priming import priming_findings
from tests.simulation import BIASES, analyse, priming, simulate


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr("ife.analysis.checks.RESAMPLES", 199)


def slopes(results, statistic):
    return [fit.slope for fit in results.lines[statistic].values()]


def trials_with_means(bias, after_pd, after_do):
    """Trials that differ from each other, and whose means by prime verb are the given ones."""
    trials = simulate(lambda prime_bias, _: 0 * prime_bias, 1, bias)
    verb = trials["prime_group"].str[1:].astype(int)
    spread = 0.001 * (trials["item"] % (len(bias) - 1) - (len(bias) - 2) / 2)
    share = np.where(trials["prime_structure"] == "PD", after_pd[verb], after_do[verb]) + spread
    return trials.assign(logp=-30 + (trials["target_structure"] == "PD") * logit(share))


def test_trials_with_the_authors_per_verb_means_give_all_of_table_1(reference):
    per_verb = pd.read_csv(reference / "per_verb_concat.csv").groupby(["model", "pronoun"])
    table = pd.read_csv(reference / "table1.csv")
    assert 4 * len(table) == 112
    for row in table.itertuples():
        verbs = per_verb.get_group((row.model, row.pronoun))
        trials = trials_with_means(*verbs[["pd_bias", "pd_after_pd", "pd_after_do"]].to_numpy().T)
        fit = analyse(trials).lines["published"][row.condition]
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


def test_stars():
    levels = [0.5, 0.09, 0.04, 0.009, 0.0009, 0.00009]
    assert list(map(stars, levels)) == ["", "+", "*", "**", "***", "****"]


def test_no_priming_gives_a_published_slope_of_minus_one_21st():
    results = analyse(simulate(priming(size=0)))
    assert results.groups["bias"].to_numpy() == pytest.approx(BIASES)
    assert slopes(results, "published") == pytest.approx([-1 / 21] * 2)
    assert slopes(results, "unprimed") == pytest.approx([-1 / 21] * 2)
    assert slopes(results, "adjusted") == slopes(results, "log_odds") == [0, 0]
    assert results.verdict.ife == "not tested"
    assert np.isfinite(results.fits.loc[:, "slope":"n"]).all(axis=None)


def test_priming_that_ignores_the_verb_gives_an_adjusted_slope_of_zero():
    results = analyse(simulate(priming(size=0.1)))
    assert slopes(results, "adjusted") == pytest.approx([0, 0], abs=1e-9)
    assert [fit.intercept for fit in results.lines["adjusted"].values()] == pytest.approx(
        [0.55, 0.45]
    )
    assert results.priming.mean == pytest.approx(0.1)
    assert results.verdict.ife == "absent"


@pytest.mark.parametrize(
    ("planted", "conditions", "overall"),
    [
        ([-0.05, -0.12], ["found", "found"], "found"),
        ([0.05, 0.02], ["absent", "absent"], "absent"),
        ([0.05, -0.05], ["absent", "found"], "partial"),
        ([0.0, -0.05], ["absent", "found"], "partial"),
        ([-1e-4, -1e-4], ["absent", "absent"], "absent"),  # below the scoring tolerance
    ],
)
def test_planted_slopes_are_recovered_and_judged(planted, conditions, overall):
    results = analyse(simulate(priming(0.1, *planted)).sample(frac=1, random_state=0))
    assert slopes(results, "adjusted") == pytest.approx(planted, abs=1e-9)
    assert results.verdict.conditions == dict(zip(["PD-PD", "DO-PD"], conditions, strict=True))
    assert results.verdict.ife == overall
    assert f"is {overall}. PD-PD is {conditions[0]}" in results.verdict.words
    assert f"DO-PD is {conditions[1]}" in results.verdict.words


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

        slope = np.polyfit(groups["bias"], expected["adjusted"], 1)[0]
        assert results.lines["controlled"][f"{structure}-PD"].slope == pytest.approx(slope)
        assert groups[f"controlled_{structure}-PD"].to_numpy() == pytest.approx(
            expected["adjusted"]
        )

    gaps = groups["published_PD-PD"] - groups["published_DO-PD"]
    assert results.priming.mean == pytest.approx(gaps.mean())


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


@pytest.mark.parametrize("slope", [0.05, 0, -0.05])
def test_a_tasks_slope_is_free_of_targets_and_of_length(slope):
    """Long answers are harder and do more, and hard demonstrations miss the movable targets."""
    rng = np.random.default_rng(1)
    length = rng.integers(1, 4, 40)
    difficulty, of_target = 3 * length + rng.normal(size=40), rng.normal(size=20)
    prime, target = np.array(
        [(p, t) for p in range(40) for t in range(20) if difficulty[p] < 6 or of_target[t] < 0.5]
    ).T
    effect = slope * difficulty + 0.3 * length + rng.normal(0, 0.02, 40)
    trials = pd.DataFrame(
        {"prime": prime, "target": target, "logp": effect[prime] + of_target[target]}
    ).assign(
        item=np.arange(len(prime)),
        prime_group=prime,
        prime_structure="demonstration",
        logp_unprimed=0.0,
        prime_logp=-difficulty[prime],
        prime_answer_tokens=length[prime],
        prime_correct=False,
        target_correct=True,
    )
    results = analyse(trials, ("answer",))
    slow = smf.ols("y ~ x + n", pd.DataFrame({"y": effect, "x": difficulty, "n": length})).fit()
    fit = results.lines["adjusted"]["demonstration"]
    assert (fit.slope, fit.se, fit.p) == pytest.approx(
        [v["x"] for v in (slow.params, slow.bse, slow.pvalues)]
    )
    assert results.lines["controlled"]["demonstration"].slope == pytest.approx(fit.slope)
    drawn = results.resampled["adjusted", "demonstration"]
    assert drawn["bootstrap_se"] == pytest.approx(fit.se, rel=0.4)


def test_a_mask_keeps_whole_items_and_the_biases_of_all_trials():
    trials = simulate(priming(pd_slope=-0.1))
    trials["logp_unprimed"] += (trials["target"] == "3 0 PD") * 2.0
    kept = (trials["prime_group"] != "v00") & (trials["target_group"] != "v03")
    some, only = analyse(trials, kept=kept).groups, analyse(trials[kept]).groups
    assert (
        some["bias"].tolist() == analyse(trials).groups["bias"][1:].tolist() != list(only["bias"])
    )
    pd.testing.assert_frame_equal(some.drop(columns="bias"), only.drop(columns="bias"))


@pytest.mark.parametrize("norms", [None, pd.DataFrame({"bias": BIASES}).rename("v{:02}".format)])
def test_trials_with_no_unprimed_scores_give_priming_and_with_norms_slopes(norms):
    trials = simulate(priming(0.1, -0.05, -0.1)).drop(columns=["logp_unprimed", "prime_logp"])
    results = analyse(
        trials.assign(prime=trials["prime"] + trials["item"].astype(str)), norms=norms
    )
    assert results.priming.mean == pytest.approx(0.1)
    assert results.regression.empty
    assert "unprimed" not in results.lines
    if norms is None:
        assert "no verb has a bias" in results.verdict.words
    else:
        assert slopes(results, "adjusted") == pytest.approx([-0.05, -0.1])
    findings = priming_findings(results, None, prime_effects(results.pairs), {})
    first = "priming" if norms is None else "prime_bias"
    assert list(findings.drawings) == [first]
    assert findings.figure(first, "Title").axes
