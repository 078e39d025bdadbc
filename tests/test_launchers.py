"""The shipped launcher configs, run on this machine."""

import os
import signal
from contextlib import suppress

import pandas as pd
import psutil
import pytest

from ife.run.config import composed
from ife.run.sweeper import drop_rival_requests
from tests import slurm_stand_in
from tests.blank_figures import BLANK_FIGURES
from tests.command import (
    SMALL,
    finish,
    job_folders,
    record_of,
    run_command,
    start_command,
    wait_until,
)
from tests.faults import faulty, scored_primes
from tests.no_model import without_model
from tests.scoring import ITEMS, assert_same, score


def test_parallel_jobs_share_one_store(tiny, tmp_path):
    names = f"model.name={tiny()},./absent,{tiny()}/,{tiny('gpt2')}"
    process = run_command(
        tmp_path,
        "-m",
        "hydra/launcher=parallel",
        names,
        "hydra.job.chdir=true",
        BLANK_FIGURES,
        *SMALL,
    )
    assert process.returncode == 1
    first, absent, again, other = job_folders(tmp_path)
    assert record_of(absent)["status"] == "failed"
    assert sum(" finished " in line for line in process.stdout.splitlines()) == 3
    for folder, name in ((first, tiny()), (again, tiny()), (other, tiny("gpt2"))):
        expected, effort = score(name, tmp_path / ".ife-store", ITEMS)
        assert effort.scored_trials == 0
        assert_same(pd.read_parquet(folder / "trials.parquet"), score(name, None, ITEMS)[0])
        assert_same(pd.read_parquet(folder / "trials.parquet"), expected)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL], ids=["kill", "kill -9"])
def test_killing_a_parallel_sweep_leaves_no_worker(tiny, tmp_path, stop):
    """One worker is in the middle of a job, and the others have none."""
    settings = f"model.name={tiny()}", "wandb.mode=disabled", *SMALL, *faulty("hang")
    launcher = "hydra/launcher=parallel", "hydra.launcher.n_jobs=2"
    process = start_command(tmp_path, "-m", *launcher, *settings)
    wait_until((tmp_path / "happened-hang").exists)
    started = psutil.Process(process.pid).children(recursive=True)
    assert int((tmp_path / "happened-hang").read_text()) in [each.pid for each in started]
    process.send_signal(stop)

    def is_gone(each):
        with suppress(psutil.NoSuchProcess):
            return each.status() == psutil.STATUS_ZOMBIE
        return True

    wait_until(lambda: all(map(is_gone, started)))
    finish(process)


def test_a_pre_empted_slurm_job_resumes(tiny, tmp_path):
    process = start_command(
        tmp_path,
        *("-m", "hydra/launcher=slurm", "hydra.launcher.partition=night", "wandb.mode=disabled"),
        *(f"model.name={tiny()}", BLANK_FIGURES, *SMALL, *faulty("hang,none")),
        PATH=slurm_stand_in.install(tmp_path / "bin"),
    )
    marker = tmp_path / "happened-hang"
    wait_until(lambda: marker.exists() and marker.read_text())
    os.kill(int(marker.read_text()), signal.SIGUSR2)  # Slurm's warning
    ended = finish(process)
    assert ended.returncode == 0, ended.stderr
    for line in ("--partition=night", "--gpus-per-node=1", "--signal=USR2@60"):
        assert f"#SBATCH {line}" in (tmp_path / "batch.sh").read_text()
    resumed, _ = job_folders(tmp_path)
    assert record_of(resumed)["work"]["reused_trials"] > 0
    assert len(scored_primes(tmp_path)) == 2 * 88
    assert_same(pd.read_parquet(resumed / "trials.parquet"), score(tiny(), None, ITEMS)[0])


def statuses(process, jobs):
    return [line.split()[2] for line in process.stdout.splitlines()[-jobs:]]


def test_a_killed_slurm_task_costs_the_others_nothing(tmp_path):
    """The last task ends long after the first is lost."""
    process = run_command(
        tmp_path,
        *("-m", "hydra/launcher=slurm", "hydra.launcher.gres=gpu:a100:1", *without_model("die,ok")),
        PATH=slurm_stand_in.install(tmp_path / "bin"),
    )
    assert (process.returncode, statuses(process, 2)) == (1, ["killed", "finished"])
    assert "Traceback" not in process.stderr
    (page,) = tmp_path.glob("multirun/*/*/dashboard.html")
    assert "It is still running, or was killed." in page.read_text(encoding="utf-8")
    script = (tmp_path / "batch.sh").read_text()
    assert "#SBATCH --gres=gpu:a100:1" in script
    assert "--gpus-per-node" not in script


def test_a_parallel_sweep_goes_on_when_a_worker_is_killed(tmp_path):
    jobs = without_model("die,slow,ok")
    process = run_command(tmp_path, "-m", "hydra/launcher=parallel", *jobs)
    assert (process.returncode, statuses(process, 3)) == (1, ["killed", *2 * ["finished"]])
    assert "Traceback" not in process.stderr
    assert list(tmp_path.glob("multirun/*/*/dashboard.html"))
    swept = [record_of(folder)["swept"] for folder in job_folders(tmp_path)]
    assert swept == [{"study.fate": fate} for fate in ("die", "slow", "ok")]


@pytest.mark.parametrize(
    ("settings", "dropped"),
    [
        ([], []),
        (["gres=scratch:20G"], []),
        (["gres=gpu:2", "gpus_per_node=2"], []),
        (["gpus_per_task=1", "cpus_per_gpu=8"], ["gpus_per_node", "cpus_per_task"]),
        (["mem_per_cpu=4G"], ["mem_gb"]),
    ],
)
def test_slurm_is_asked_for_each_thing_once(settings, dropped):
    hydra = composed(["hydra/launcher=slurm", *(f"hydra.launcher.{s}" for s in settings)]).hydra
    drop_rival_requests(hydra)
    keys = "gpus_per_node", "cpus_per_task", "mem_gb"
    assert [key for key in keys if hydra.launcher[key] is None] == dropped


def test_without_slurm_the_launcher_says_so(tmp_path):
    process = run_command(tmp_path, "-m", "hydra/launcher=slurm", PATH=str(tmp_path))
    assert process.returncode == 1
    (line,) = process.stderr.splitlines()
    assert "srun" in line
