"""Whether two mechanisms shift the same trials alike."""

import numpy as np
import pandas as pd
import pytest

from ife.analysis.agreement import Agreement
from ife.report.dashboard.page import write_dashboard
from tests.browser import opened, plotted
from tests.conftest import small
from tests.simulation import priming, simulate

TRIALS = simulate(priming()).sort_values("item", kind="stable").reset_index(drop=True)


def compared(one, other):
    rows = Agreement(TRIALS, one).compare(other)
    return pd.DataFrame(rows).set_index(["prime_structure", "level"]).loc["DO"]


def effect_of(column, rng, trials=TRIALS):
    codes, names = pd.factorize(trials[column])
    return rng.normal(size=len(names))[codes] * (TRIALS["target_structure"] == "PD").to_numpy()


def test_agreement_about_targets_alone_does_not_exceed_the_control():
    rng = np.random.default_rng(0)
    shared = 3 * effect_of("target", rng)
    found = compared(shared + effect_of("prime", rng), shared + effect_of("prime", rng)).loc[
        "trial"
    ]
    assert found["shuffled_r"] > 0.8
    assert found["r"] == pytest.approx(found["shuffled_r"], abs=0.05)


def test_unrelated_mechanisms_leave_the_controls_range_about_one_time_in_twenty():
    rng = np.random.default_rng(0)
    trials = TRIALS.assign(prime=TRIALS["prime"] + (TRIALS["item"] % 3).astype(str))

    def noise():
        return sum(effect_of(name, rng, trials) for name in ("prime", "prime_group", "item"))

    found = pd.DataFrame(
        row for _ in range(150) for row in Agreement(trials, noise()).compare(noise())
    )
    inside = found["r"].between(found["shuffled_low"], found["shuffled_high"])
    assert inside.groupby(found["level"]).mean().between(0.9, 0.99).all()


def test_agreement_about_primes_does():
    rng = np.random.default_rng(0)
    shared = effect_of("prime", rng)
    found = compared(shared + effect_of("target", rng), shared + effect_of("target", rng))
    assert (found["r"] > found["shuffled_high"] + 0.2).all()
    assert found["n"].tolist() == [22 * 21 * 3, 22, 22]


@pytest.mark.usefixtures("blank_figures")
def test_the_dashboard_sets_three_mechanisms_side_by_side(experiment, tmp_path):
    modes = {"concat": "concat", "finetune": {"name": "finetune", "steps": 2}, "vector": "vector"}
    runs = {name: experiment(small(), mode, folder=tmp_path / name) for name, mode in modes.items()}
    experiment(small(), "vector", seed=1, folder=tmp_path / "another corpus")
    experiment({"name": "addition", "demonstrations": 8, "targets": 4}, folder=tmp_path / "task")
    dashboard = write_dashboard([tmp_path], tmp_path / "d.html", with_figures=False)

    def shift_by_prime(trials):
        wide = trials.query("prime_structure == 'PD'").eval("shift = logp - logp_unprimed")
        wide = wide.pivot(index=["prime", "item"], columns="target_structure", values="shift")
        return (wide["PD"] - wide["DO"]).groupby("prime").mean()

    table = pd.read_csv(dashboard.files[4]).query("prime_structure == 'PD' and level == 'prime'")
    expected = [
        shift_by_prime(runs["concat"].trials).corr(shift_by_prime(runs[m].trials))
        for m in ("finetune", "vector")
    ]
    assert table["r"].tolist() == pytest.approx(expected)
    with opened(dashboard.page) as page:
        assert f"{abs(expected[0]):.3f}" in page.inner_text("#agreement")
        assert len(plotted(page, "multiples")) == 5
