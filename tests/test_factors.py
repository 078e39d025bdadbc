"""Priming by factor, against statsmodels and in simulations."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import logit
from statsmodels.stats.weightstats import CompareMeans, DescrStatsW

from ife.analysis.factors import by_factor, factor_table
from ife.analysis.statistics import pair_up
from ife.records import UserError
from ife.report.opening import opening
from tests.simulation import analyse, crossed_study

STRUCTURES = "PD", "DO"


def trials_of(items):
    """`items` has each item's `priming`, and its `prime` and `target` as numbers."""
    parts = [
        items.assign(
            item=range(len(items)),
            prime_group=items.get("verb", items["prime"]).astype(str),
            prime_structure=prime,
            prime=items["prime"].astype(str) + prime,
            target_group="send",
            target_structure=target,
            target=items["target"].astype(str) + target,
            logp=-30 + (target == "PD") * logit(0.5 + part * items["priming"]),
        )
        for prime, part in (("PD", 0.7), ("DO", -0.3), ("baseline", 0))
        for target in STRUCTURES
    ]
    return pd.concat(parts, ignore_index=True)


def found(items, *by):
    trials = trials_of(items)
    levels = factor_table(trials, STRUCTURES, None, by)
    effects, contrasts, _ = by_factor(pair_up(trials, STRUCTURES), STRUCTURES, levels)
    return effects.set_index("level"), contrasts.set_index("contrast")


def interval(row):
    return pytest.approx((row["ci_low"], row["ci_high"]))


def mixed(rng, sizes=(7, 12)):
    """`group` varies between items and `overlap` within them. Only labels link the versions."""
    label = np.arange(sum(sizes)).repeat(2)
    n, is_b = len(label), label >= sizes[0]
    priming = rng.normal(0.1, 0.04, n)[label] + rng.normal(0, 0.04 - 0.03 * is_b)
    columns = {"file_item": label, "group": np.where(is_b, "b", "a"), "overlap": np.arange(n) % 2}
    return pd.DataFrame({"prime": range(n), "target": range(n), "priming": priming, **columns})


def test_factors_within_and_between_items_give_the_t_tests_of_statsmodels():
    items = mixed(np.random.default_rng(0))
    effects, contrasts = found(items, "overlap", "group")
    wide = items.pivot(index=["group", "file_item"], columns="overlap", values="priming")
    gain, mean = wide[1] - wide[0], wide.mean(axis=1)
    assert DescrStatsW(wide[1]).tconfint_mean() == interval(effects.loc["1"])
    assert DescrStatsW(mean["a"]).tconfint_mean() == interval(effects.loc["a"])
    assert DescrStatsW(wide[0]["b"]).tconfint_mean() == interval(effects.loc["0:b"])
    assert DescrStatsW(gain).tconfint_mean() == interval(contrasts.loc["1 minus 0"])
    assert DescrStatsW(gain).ttest_mean()[1] == pytest.approx(contrasts["p"]["1 minus 0"])
    against = DescrStatsW(-0.3 * wide[1]).tconfint_mean()
    assert against == interval(contrasts.loc["DO minus baseline, at 1"])
    assert effects["after_PD"]["1"] == pytest.approx(0.5 + 0.7 * wide[1].mean())

    single = items[items["overlap"] == 0]
    welch = CompareMeans.from_data(wide[0]["b"], wide[0]["a"]).tconfint_diff(usevar="unequal")
    assert welch == interval(found(single, "group")[1].loc["b minus a"])
    welch = CompareMeans.from_data(gain["b"], gain["a"])
    row = contrasts.loc["(1 minus 0) at b minus at a"]
    assert (row["kind"], row["se"]) == (
        "interaction",
        pytest.approx(welch.std_meandiff_separatevar),
    )
    fit = smf.ols("priming ~ overlap * group", items).fit()
    assert row["estimate"] == pytest.approx(fit.params["overlap:group[T.b]"])

    # A shared target links an item's versions as its label does.
    unlabelled = items.assign(target=items["file_item"], verb=0).drop(columns="file_item")
    assert DescrStatsW(gain).tconfint_mean() == interval(found(unlabelled, "overlap")[1].iloc[0])


def crossing(rng, verbs=16, targets=12):
    """Verbs differ, and so do the targets in how much the verbs' `kind` matters."""
    verb, target = np.indices((verbs, targets)).reshape(2, -1)
    kind = verb % 2
    priming = 0.1 + rng.normal(0, 0.02, verbs)[verb] + rng.normal(0, 0.02, len(verb))
    priming += rng.normal(0, 0.02, (targets, 2))[target, kind]
    columns = {"verb": verb, "prime": 3 * verb + target % 3, "target": target, "kind": kind}
    return pd.DataFrame({"priming": priming, **columns})


def test_a_crossed_design_has_errors_clustered_by_verb_and_by_target():
    items = crossing(np.random.default_rng(0), 40, 40)
    groups = {"groups": items[["verb", "target"]].to_numpy()}
    fit = smf.ols("priming ~ kind", items).fit(cov_type="cluster", cov_kwds=groups)
    row = found(items, "kind")[1].loc["1 minus 0"]
    assert row["estimate"] == pytest.approx(fit.params["kind"])
    assert row["se"] == pytest.approx(fit.bse["kind"], rel=0.02)
    effects, contrasts = found(items, "prime_group")
    assert effects["ci_low"].notna().all()
    assert (contrasts["kind"] == "difference").sum() == 39


def differences(design, by, runs):
    rng = np.random.default_rng(1)
    return pd.DataFrame(found(design(rng), by)[1].iloc[0] for _ in range(runs))


@pytest.mark.parametrize(("design", "by"), [(mixed, "group"), (crossing, "kind")])
def test_the_intervals_cover_a_true_difference_of_nothing(design, by):
    rows = differences(design, by, runs=60)
    assert (rows["ci_low"] * rows["ci_high"] < 0).mean() >= 0.88
    assert rows["se"].mean() == pytest.approx(rows["estimate"].std(), rel=0.25)


def test_the_answer_names_only_a_factor_that_matters():
    items = mixed(np.random.default_rng(2), (20, 20))
    items["priming"] += 0.1 * items["overlap"]
    answer = opening(analyse(trials_of(items), by=["overlap", "group"])).answer
    assert answer.startswith("The model is primed: ")
    assert "depends on overlap" in answer
    assert "is not shown to depend on group" in answer


def test_odd_levels_and_wrong_factors():
    items = mixed(np.random.default_rng(0))
    effects, contrasts = found(items.assign(n=[10, None, *[2] * 36]), "n")
    assert list(effects["items"].items()) == [("2", 36), ("10", 1), ("(empty)", 1)]
    assert list(effects["ci_low"].isna()) == [False, True, True]
    assert np.isnan(contrasts["p"]["10 minus 2"])
    typed = items.assign(n=["Same", "same. ", "A", "a", *["same"] * 34])
    assert dict(found(typed, "n")[0]["items"]) == {"A": 1, "a": 1, "same": 36}
    unlabelled = items.assign(file_item=items["file_item"].where(items.index > 0))
    assert found(unlabelled, "group")[0]["ci_low"]["b"] == found(items, "group")[0]["ci_low"]["b"]
    with pytest.raises(UserError, match="'prime_structure' differs among the trials of item 0"):
        found(items, "prime_structure")
    with pytest.raises(UserError, match="has 300 levels"):
        found(mixed(np.random.default_rng(0), (75, 75)), "priming")


def test_a_row_of_totals_in_the_norms_does_not_scale_the_bound():
    trials = crossed_study(np.random.default_rng(0), verbs=8, sets=3)
    norms = pd.DataFrame({"bias": np.linspace(0.1, 0.9, 8)}, [f"v{n:03}" for n in range(8)])
    for scale, bound in ((1, 0.03), (10, 0.03 / 8)):
        with_total = pd.concat([norms, norms.sum().to_frame("total").T]) * scale
        assert analyse(trials, norms=with_total).effects["bound"] == pytest.approx(bound)
