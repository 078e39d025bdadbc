"""The shipped experiments, drift, and what a sweep leaves in W&B."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
import torch
import wandb
import yaml
from hydra import compose, initialize_config_dir

from ife.run.config import compose_job
from ife.run.job import run_job, starting_run
from ife.studies.priming.drift import NEUTRAL_TEXT, drift_units
from tests.command import SMALL, job_folders, read_wandb, record_of, run_command
from tests.conftest import ROOT
from tests.settings import file_corpus
from tests.slow_reference import SlowModel
from tests.test_configs import build
from tests.test_corpus_file import PAIRS


@pytest.fixture(scope="module")
def sweep(tiny, tmp_path_factory):
    home = tmp_path_factory.mktemp("sweep")
    settings = f"model.name={tiny()}", "corpus=file", f"corpus.path={PAIRS}", "mode.steps=2"
    settings += ("wandb.stimuli=true",)
    process = run_command(home, "experiment=lr-sweep", "optimizer.lr=1e30,null,1e-2", *settings)
    (folder,) = home.glob("multirun/*/*")
    return folder, process


def test_a_diverged_rate_is_marked_and_the_sweep_goes_on(sweep):
    folder, process = sweep
    statuses = [line.split()[2] for line in process.stdout.splitlines()[-3:]]
    assert statuses == ["diverged", "finished", "finished"]
    assert record_of(folder / "0")["diverged"]
    assert str(folder / "dashboard.html") in process.stdout
    labels = pd.read_csv(folder / "dashboard-table1.csv")["label"].unique()
    assert list(labels) == ["lr=0.00035", "lr=0.01"]


def test_drift_equals_the_slow_reference(sweep, tiny):
    rises = []
    for unit in drift_units(file_corpus(path=PAIRS).build()):
        slow = SlowModel(tiny())
        before = sum(map(slow.logp, NEUTRAL_TEXT))
        slow.add_lora()
        slow.train(unit.prime, torch.optim.Adam, 1e-2, steps=2)
        tokens = sum(len(slow.tokens(text)) - 1 for text in NEUTRAL_TEXT)
        rises.append((before - sum(map(slow.logp, NEUTRAL_TEXT))) / tokens)
    record = record_of(sweep[0] / "2")
    expected = {"mean": np.mean(rises), "largest": max(rises), "primes": len(rises)}
    assert record["drift"] == pytest.approx(expected, abs=1e-4)
    assert np.abs(rises).max() > 0.01
    assert record["work"]["scored_trials"] == record["corpus"]["trials"]


def test_a_sweep_is_one_group_with_flat_keys_artifacts_and_a_comparison(sweep):
    folder, _ = sweep
    paths = [*sorted(folder.glob("?/wandb/offline-run-*")), *folder.glob("wandb/offline-run-*")]
    diverged, default, high, comparison = map(read_wandb, paths)
    assert [run["summary"]["status"] for run in (diverged, high)] == ["diverged", "finished"]
    assert default["config"].keys() == high["config"].keys()
    assert default["summary"].keys() == high["summary"].keys()
    assert not [k for k, v in high["config"].items() if isinstance(v, dict) and k != "_wandb"]
    assert (default["config"]["optimizer.lr"], high["config"]["optimizer.lr"]) == (3.5e-4, 1e-2)
    assert high["summary"]["drift/mean"] == record_of(folder / "2")["drift"]["mean"]
    assert {key.partition(".")[0] for key in comparison["summary"]} >= {"table1", "dashboard"}

    # The summary that W&B prints leaves out groups and artifacts, which its log holds as text.
    logs = [next(path.glob("*.wandb")).read_bytes() for path in paths]
    assert all("/".join(folder.parts[-2:]).encode() in log for log in logs)
    assert all(name in logs[2] for name in (b"results-", b"trials.parquet", b"run.json"))
    assert all(name in logs[3] for name in (b"comparison-", b"dashboard-table1.tex"))
    (table,) = paths[3].glob("files/media/table/table1*.json")
    assert len(json.loads(table.read_text())["data"]) == 16
    (tidy,) = paths[3].glob("files/media/table/runs*.json")
    assert {"optimizer.lr", "priming", "drift"} <= set(json.loads(tidy.read_text())["columns"])


@pytest.mark.parametrize("broken", ["init", "Run.log", "Run.log_artifact", "Run.finish"])
@pytest.mark.usefixtures("blank_figures")
def test_a_wandb_fault_costs_no_result(tiny, tmp_path, monkeypatch, caplog, broken):
    def fail(*_, **__):
        raise ConnectionError("no W&B today")

    monkeypatch.setenv("WANDB_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("WANDB_CACHE_DIR", str(tmp_path))
    settings = {"model.name": tiny(), "corpus.path": PAIRS, "store.dir": None}
    config = compose_job({"corpus": "file"}, settings | {"wandb.mode": "offline"})
    with monkeypatch.context() as patch, starting_run(config, tmp_path) as run:
        patch.setattr(f"wandb.{broken}", fail)
        run_job(config, run)
    wandb.teardown()
    assert "no W&B today" in caplog.text
    assert record_of(tmp_path)["status"] == "finished"
    assert len(pd.read_csv(tmp_path / "trials.csv")) == 20


def test_the_wandb_sweep_files_command_runs(tiny, tmp_path):
    sweep = yaml.safe_load((ROOT / "conf" / "wandb-sweep.yaml").read_text())
    chosen = {name: values["values"][-1] for name, values in sweep["parameters"].items()}
    env, interpreter, *words, macro = sweep["command"]
    assert [env, interpreter, *words[:2], macro] == (
        "${env} ${interpreter} -m ife.run ${args_no_hyphens}".split()  # noqa: SIM905
    )
    small = f"model.name={tiny()}", "mode.steps=1", *SMALL
    arguments = [*words[2:], *(f"{name}={value}" for name, value in chosen.items()), *small]
    process = run_command(tmp_path, *arguments, python=("/usr/bin/env", sys.executable))
    assert process.returncode == 0, process.stderr
    (run,) = job_folders(tmp_path)[0].glob("wandb/offline-run-*")
    assert chosen.items() <= read_wandb(run)["config"].items()


@pytest.mark.parametrize(
    ("name", "jobs", "mode"),
    [
        ("table1", 12, {"name": "concat"}),
        ("finetune-paper", 4, {"name": "finetune", "update": "full", "steps": 10, "lr": 1e-5}),
        ("lr-sweep", 4, {"name": "finetune", "update": "lora", "steps": 10, "lr": 3.5e-4}),
    ],
)
def test_an_experiment_is_a_sweep_whose_every_choice_builds(name, jobs, mode):
    with initialize_config_dir(str(ROOT / "conf"), version_base="1.3"):
        hydra = compose("config", [f"experiment={name}"], return_hydra_config=True).hydra
    swept = {key: values.split(",") for key, values in hydra.sweeper.params.items()}
    assert (hydra.mode.name, np.prod([len(v) for v in swept.values()])) == ("MULTIRUN", jobs)
    assert build(f"experiment={name}")["mode"].key(None).items() >= mode.items()
    for key, values in swept.items():
        assert len({repr(build(f"experiment={name}", f"{key}={v}")) for v in values}) == len(values)
