from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from ife.analysis.difference import slope_differences
from tests.coverage_study import coverage
from tests.simulation import BIASES, analyse, noisy_study, priming, simulate


@pytest.fixture(scope="module")
def trials():
    return noisy_study(np.random.default_rng(0), -0.1)


def test_intervals_cover_and_tests_keep_their_level():
    shares = coverage(100)
    assert shares.between(0.85, 1).all(), shares
    assert shares[["bootstrap", "permutation", "difference"]].mean() > 0.92, shares


def test_a_real_effect_is_found_by_every_method_and_the_seed_fixes_the_draws(trials):
    results = analyse(trials)
    for condition in ("PD-PD", "DO-PD"):
        drawn = results.resampled["adjusted", condition]
        assert -0.16 < drawn["bootstrap_ci_low"] < drawn["bootstrap_ci_high"] < -0.04
        assert drawn["permutation_p"] < 0.001
        # A falling PD-PD or DO-PD line is a larger push from the more surprising prime.
        assert results.regressions[condition]["ci_low"] > 0
    assert analyse(trials).resampled == results.resampled != analyse(trials, seed=1).resampled


def test_the_bootstrap_sees_primes_that_disagree_within_a_verb():
    """Every verb's mean lies exactly on the line, so resampling verbs alone would see nothing."""
    trials = simulate(priming(pd_slope=-0.1), targets_per_verb=2)
    side = trials["item"] % 2
    moved = (trials["target_structure"] == "PD") * (side - 0.5) * 0.6
    flip = np.where(trials["prime_group"].str[1:].astype(int) % 2, 1, -1)
    trials = trials.assign(
        logp=trials["logp"] + moved * flip, prime=trials["prime"] + side.astype(str)
    )
    results = analyse(trials)
    assert (
        results.resampled["adjusted", "PD-PD"]["bootstrap_se"]
        > 5 * results.lines["adjusted"]["PD-PD"].se
    )


def test_the_permutation_test_equals_trying_every_order():
    rng = np.random.default_rng(0)
    shifts = dict(zip(BIASES[::4], rng.normal(0, 0.02, 6), strict=True))
    results = analyse(
        simulate(lambda bias, _: pd.Series(bias).map(shifts).to_numpy(), 1, BIASES[::4])
    )
    x, y = results.groups["bias"], results.groups["adjusted_PD-PD"]
    fits = (
        sm.OLS(order, sm.add_constant(x.to_numpy())).fit(cov_type="HC0")
        for order in permutations(y)
    )
    every = np.array([fit.tvalues[1] for fit in fits])
    tail = min((every <= every[0] + 1e-9).mean(), (every >= every[0] - 1e-9).mean())
    assert results.resampled["adjusted", "PD-PD"]["permutation_p"] == pytest.approx(2 * tail)


def test_the_regression_equals_one_with_a_dummy_for_each_target(trials):
    keys = ["item", "prime_group"]
    wide = trials.pivot(index=keys, columns=["prime_structure", "target_structure"])
    moved = wide["logp"] - wide["logp_unprimed"]
    own, twin = (np.exp(wide["prime_logp"][prime, "PD"]) for prime in ("DO", "PD"))
    data = pd.DataFrame(
        {
            "y": moved["DO", "DO"] - moved["DO", "PD"],
            "x": -np.log(own / (own + twin)),
            "target": wide["target"]["DO", "PD"],
        }
    ).reset_index()
    clusters = np.column_stack([pd.factorize(data[name])[0] for name in ("prime_group", "target")])
    slow = smf.ols("y ~ x + C(target)", data).fit(cov_type="cluster", cov_kwds={"groups": clusters})
    found = analyse(trials).regressions["DO-PD"]
    assert found["coefficient"] == pytest.approx(slow.params["x"])
    assert found["se"] == pytest.approx(slow.bse["x"], rel=0.03)  # it counts the dummies' freedom
    assert (found["prime_groups"], found["targets"]) == (22, 44)


def test_a_difference_equals_a_plain_jackknife_even_with_other_verbs():
    rng = np.random.default_rng(0)
    one, other = (
        pd.DataFrame({"group": list(verbs), "bias": rng.random(9), "y": rng.random(9)})
        for verbs in ("abcdefghi", "ihgfedcba")
    )

    def gap(without):
        a, b = (
            np.polyfit(*g[g["group"] != without][["bias", "y"]].T.values, 1) for g in (one, other)
        )
        return b[0] - a[0]

    unrelated = other.assign(group=list("jklmnopqr"))
    paired, apart = slope_differences([one, other, unrelated, one[:3]], "y", [0]).itertuples()
    assert paired.difference == pytest.approx(gap(None))
    assert paired.se == pytest.approx(np.sqrt(8 * np.var([gap(verb) for verb in "abcdefghi"])))
    alone = [slope_differences([g, g.assign(y=0)], "y", [0])["se"].item() for g in (one, other)]
    assert apart.se == pytest.approx(np.hypot(*alone))
