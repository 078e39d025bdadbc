"""Analysing again, with no model."""

import shutil
import sys

import numpy as np
import pandas as pd
import pytest

import ife
from ife.report.dashboard.page import write_dashboard
from tests.command import record_of, run_command
from tests.conftest import ROOT, small

RELEASED = ROOT / "tests" / "released"
RELEASED_STATISTICS = ["published", "unprimed", "adjusted", "log_odds"]
NEEDED = "item prime_group prime_structure prime target_group target_structure target logp"


@pytest.fixture(scope="module")
def run(experiment):
    return experiment(small(), {"name": "finetune", "steps": 1})


def slopes(result):
    return result.fits.set_index(["statistic", "condition"])["slope"]


def test_the_command_repeats_a_jobs_analysis_without_torch(run, tmp_path):
    python = sys.executable, "-X", "importtime"
    process = run_command(
        tmp_path, run.folder, "--out", "again", module="ife.analyse", python=python
    )
    assert process.returncode == 0, process.stderr[-2000:]
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "pandas" in imported
    assert not imported & {"torch", "transformers", "huggingface_hub", "wandb"}
    again = record_of(tmp_path / "again")
    assert set(again["files"]) == set(run.record["files"])
    for name in (name for name in again["files"] if name.endswith((".csv", ".png"))):
        assert (tmp_path / "again" / name).read_bytes() == (run.folder / name).read_bytes()
    for section in ("verdict", "drift", "prime_loss", "model", "corpus", "config"):
        assert again[section] == run.record[section]
    assert repr(run) in process.stdout


@pytest.mark.parametrize("folder", sorted(RELEASED.glob("run-*")), ids=lambda path: path.name)
def test_a_released_folder_gives_its_own_numbers_and_stays_as_it_is(folder, tmp_path):
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    result = ife.analyse_trials(folder, folder=tmp_path / "again")
    for name in ("fits", "groups", "primes", "region_effects"):
        if (folder / f"{name}.csv").exists():
            old, new = pd.read_csv(folder / f"{name}.csv"), result.table(name)
            if name == "region_effects":  # its interval now allows for the targets too
                old = old.drop(columns=["ci_low", "ci_high"])
            new = new[new["statistic"].isin(RELEASED_STATISTICS)] if name == "fits" else new
            pd.testing.assert_frame_equal(
                new[old.columns].reset_index(drop=True), old, check_dtype=False
            )
    assert write_dashboard([tmp_path], tmp_path / "d.html").statuses == {"finished": 1}
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before


def test_a_table_from_any_scorer_gives_the_same_slopes(run, tmp_path):
    own = ife.analyse_trials(run.folder / "trials.csv", folder=tmp_path / "own")
    pd.testing.assert_series_equal(slopes(own), slopes(run))

    shuffled = run.trials[NEEDED.split()].sample(frac=1, random_state=0)
    bare = ife.analyse_trials(shuffled, folder=tmp_path / "bare")
    assert bare.record["priming_effect"]["mean"] == pytest.approx(
        run.record["priming_effect"]["mean"]
    )
    assert (len(bare.fits), bare.record["verdict"]["ife"]) == (0, "not tested")

    run.groups.rename(columns={"group": "verb"})[["verb", "bias"]].to_csv(tmp_path / "norms.csv")
    rated = ife.analyse_trials(shuffled, norms=tmp_path / "norms.csv", folder=tmp_path / "rated")
    assert slopes(rated)["adjusted"].to_numpy() == pytest.approx(slopes(run)["adjusted"], abs=1e-6)
    (tmp_path / "norms.csv").unlink()  # the run has kept them
    pd.testing.assert_series_equal(slopes(ife.analyse_trials(rated.folder)), slopes(rated))
    assert write_dashboard([tmp_path], tmp_path / "d.html").statuses == {"finished": 3}


@pytest.mark.usefixtures("blank_figures")
def test_a_condition_keeps_some_trials_and_the_whole_runs_biases(run, experiment):
    where = "prime_group != 'take' and target_determiner == 'a'"
    result = ife.analyse_trials(run.folder, where=where)
    groups, whole = result.groups.set_index("group"), run.groups.set_index("group")
    assert groups["bias"].to_dict() == whole["bias"].drop("take").to_dict()
    kept = run.trials.query(f"{where} and prime_structure == 'DO'")
    logp = kept.pivot(index=["prime_group", "item"], columns="target_structure", values="logp")
    share = (1 / (1 + np.exp(logp["DO"] - logp["PD"]))).groupby("prime_group").mean()
    assert groups["published_DO-PD"].to_numpy() == pytest.approx(share)
    assert f"{2 * len(kept)} of 1,848 trials" in " ".join(repr(result).split())
    assert len(result.trials) == len(run.trials)

    job = experiment(small(), {"name": "finetune", "steps": 1}, study={"where": where})
    pd.testing.assert_frame_equal(job.fits, result.fits)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"where": "verb == 'give'"}, "verb is not one of item, prime_group"),
        ({"where": "prime_group = 'give'"}, "Cannot read the condition"),
        ({"where": "prime_group == 'gvie'"}, "No trial meets"),
        ({"where": "item + 1"}, "not true or false"),
        ({"where": "prime.to_csv('x')"}, "to_csv is not one of"),
        ({"where": "prime_structure == 'PD'"}, "only some trials of item"),
        ({"controls": ["colour"]}, "colour"),
        ({"wher": "item < 5"}, "study.wher is not a setting"),
        ({"bound": -1}, "study.bound=-1"),
    ],
)
def test_a_mistaken_question_is_named_before_any_scoring(run, tiny, monkeypatch, settings, named):
    with pytest.raises(ife.UserError, match=named):
        ife.analyse_trials(run.folder, **settings)
    model = ife.load_model(tiny())
    monkeypatch.delattr("ife.scoring.scorer.Scorer.score")
    with pytest.raises(ife.UserError, match=named):
        ife.run_experiment(model, small(), study=settings, store=None)


def test_seeds_are_pooled_and_nothing_else_is(experiment, run, tmp_path):
    seeds = [experiment(small(), seed=seed, folder=tmp_path / str(seed)) for seed in (0, 1)]
    pooled = ife.analyse_trials(tmp_path)
    assert pooled.trials["logp"].tolist() == [logp for s in seeds for logp in s.trials["logp"]]
    assert pooled.trials.groupby(["seed", "item"]).size().tolist() == [4] * 2 * 462
    keys = ["item", "prime_structure", "target_structure"]
    by_word, whole = (t.groupby(keys)["logp"].sum() for t in (pooled.table("words"), pooled.trials))
    assert by_word.to_numpy() == pytest.approx(whole, abs=1e-6)
    effects = [each.record["priming_effect"]["mean"] for each in (pooled, *seeds)]
    assert effects[0] == pytest.approx(np.mean(effects[1:]))

    copy = shutil.copytree(seeds[0].folder, tmp_path / "copy")
    for other, named in ((run.folder, "differ in mode.name"), (copy, "repeats another run")):
        with pytest.raises(ife.UserError, match=named):
            ife.analyse_trials([seeds[0].folder, other])


def test_a_map_is_drawn_again_and_a_failed_run_is_named(experiment, tmp_path):
    study = {"name": "vector-map", "positions": [1], "pairs": 4}
    first = experiment(small(), "vector", study=study)
    again = ife.analyse_trials(first.folder)
    assert (repr(again), list(again.figures)) == (repr(first), ["vector_map"])
    with pytest.raises(ife.UserError, match="where is for a study of priming"):
        ife.analyse_trials(first.folder, where="item < 3")
    with pytest.raises(ife.UserError):
        experiment(small(size=1), folder=tmp_path)
    with pytest.raises(ife.UserError, match="has no scores"):
        ife.analyse_trials(tmp_path)


def test_odd_columns_of_a_frame_are_kept_and_a_named_run_is_that_run_alone(run, tmp_path):
    odd = run.trials.drop(columns="prime_loss_after").assign(
        tokens=lambda t: t["target"].str.split(), mixed=lambda t: [1, "a"] * (len(t) // 2)
    )
    first = ife.analyse_trials(pd.concat([odd, odd[["mixed"]]], axis=1), folder=tmp_path)
    assert {"tokens", "mixed", "mixed_"} < set(first.trials)
    inner = ife.analyse_trials(tmp_path, folder=tmp_path / "inner")
    for again in (first, inner, ife.analyse_trials(tmp_path)):
        pd.testing.assert_series_equal(slopes(again), slopes(run))
    with pytest.raises(ife.UserError, match="scored elsewhere"):
        ife.analyse_trials([tmp_path, inner.folder])


@pytest.mark.usefixtures("blank_figures")
def test_seeds_that_train_on_the_same_sets_keep_them(experiment, caplog):
    corpus = {"name": "wide", "verbs": 4, "sets": 2, "targets_per_set": 2, "seed": 7}
    mode = {"name": "finetune", "steps": 1}
    runs = [experiment(corpus | {"targets_per_verb": 2}, mode, seed=seed) for seed in (0, 1)]
    assert "corpus.targets_per_verb has no effect with corpus.design=crossed" in caplog.text
    pooled = ife.analyse_trials([each.folder for each in runs]).trials
    assert pooled[["seed", "set", "item"]].nunique().tolist() == [2, 2, 32]
