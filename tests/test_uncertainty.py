from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from ife.analysis.checks import resample
from ife.analysis.difference import differences, of_slope
from ife.analysis.uncertainty import controlled_line
from tests.coverage_study import DESIGNS, Design, coverage
from tests.simulation import BIASES, analyse, draw_verb_noise, noisy_study, priming, simulate


@pytest.fixture(scope="module")
def trials():
    return noisy_study(np.random.default_rng(0), -0.1)


@pytest.mark.parametrize(
    "name",
    [
        "6 verbs, the outlier with 2 pairs, the others 30",
        "6 verbs, a noisier outlier",
        "60 verbs, 3 sets with own slopes",
        "60 verbs, 6 sets, noise shared by bias and outcome",
    ],
)
def test_the_deciding_interval_holds_the_truth_where_a_plain_one_does_not(name):
    found = coverage(DESIGNS[name], 200)
    assert min(found["slope"], found["priming"]) > 0.915, found  # 95%, within 2.3 s.e.
    assert found["plain t"] < 0.88, found


def test_the_deciding_interval_is_hardly_wider_than_the_truth_needs():
    found = coverage(DESIGNS["60 verbs, 8 sets with own slopes"], 200)
    assert 0.9 < found["margin"] / found["true margin"] < 1.3, found


def test_the_variance_components_are_those_that_were_planted():
    rng, design = np.random.default_rng(0), Design(60, 20, 0.01, 0.05, 0.04, 0)
    ratios = []
    for _ in range(40):
        pairs, is_for = design.draw(rng)
        pairs["share"] -= 0.03 * is_for[:, 0]
        parts = controlled_line(pairs, "share", np.empty((len(pairs), 0)))[2].components
        spread = 60 * pairs["bias"].var()
        planted = {
            "verbs": 0.01**2 / spread,
            "sets": 0.05**2 / 20,
            "residual": 0.04**2 / 20 / spread,
        }
        ratios.append([parts[name] / planted[name] for name in planted])
    assert np.mean(ratios, axis=0) == pytest.approx(1, abs=0.25)


def slope_differences(*runs):
    slopes = (of_slope(g["group"], g["bias"].to_numpy(), g["y"].to_numpy()) for g in runs)
    return differences(dict(enumerate(slopes)), [0])


def test_differences_and_resampling_keep_their_level():
    rng, held = np.random.default_rng(0), []
    bias = pd.Series(BIASES)
    primes = pd.DataFrame({"prime_group": bias.index, "sum": 0.0, "size": 1})
    for seed in range(60):
        shared = draw_verb_noise(rng)
        level, sloping = (
            pd.DataFrame({"group": bias.index, "bias": bias}).assign(
                y=slope * bias + shared + rng.normal(0, 0.005, 22)
            )
            for slope in (0, -0.1)
        )
        (gap,) = slope_differences(level, sloping).itertuples()
        drawn = resample(bias, level["y"], primes, seed)
        low, high, p = (
            drawn[k] for k in ("bootstrap_ci_low", "bootstrap_ci_high", "permutation_p")
        )
        held.append([gap.ci_low < -0.1 < gap.ci_high, low < 0 < high, p > 0.05])
    assert np.mean(held, axis=0).min() > 0.86  # 95%, within 3 s.e.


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
    paired, apart = slope_differences(one, other, unrelated).itertuples()
    assert paired.difference == pytest.approx(gap(None))
    assert paired.se == pytest.approx(np.sqrt(8 * np.var([gap(verb) for verb in "abcdefghi"])))
    alone = [slope_differences(g, g.assign(y=0))["se"].item() for g in (one, other)]
    assert apart.se == pytest.approx(np.hypot(*alone))
