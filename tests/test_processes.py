"""Several real processes on loopback."""

import socket
import sys
import time
from random import Random

import pandas as pd
import pytest

from ife.records import Unit
from ife.scoring.scorer import Stage, divide
from tests.blank_figures import BLANK_FIGURES
from tests.command import SMALL, finish, job_folders, record_of, run_command, start_command
from tests.faults import faulty, gloo_at_exit, scored_primes
from tests.scoring import ITEMS, assert_same, score
from tests.settings import concat_mode, file_corpus
from tests.test_configs import build
from tests.test_corpus_file import PAIRS


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return str(listener.getsockname()[1])


def torchrun(processes):
    address = "--master-addr", "127.0.0.1", "--master-port", free_port()
    launcher = sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={processes}"
    return {"python": (*launcher, *address), "GLOO_SOCKET_IFNAME": LOOPBACK}


def assert_gloo_had_stopped(folder, processes):
    """A thread that carries messages and outlives Python aborts it, but only now and then."""
    states = gloo_at_exit(folder)
    assert len(states) == processes
    for state in states:
        assert state["groups"] == (sys.platform == "linux")  # the default one
        assert state["default_messages"] == 0


LOOPBACK = socket.if_nameindex()[0][1]


@pytest.mark.parametrize("seed", range(20))
def test_shards_hold_each_unit_once_and_cost_alike(seed):
    rng = Random(seed)
    sizes = [rng.choice([1, 5, 200]) for _ in range(rng.randint(1, 60))]
    costs = {Unit(f"{n:02}", ("t" * size,)): 2 + size for n, size in enumerate(sizes)}
    parts = rng.randint(1, 9)
    shares = [shard.units for shard in divide(Stage(concat_mode(), list(costs)), parts)]
    assert len(shares) == parts
    assert sorted(u.prime for share in shares for u in share) == sorted(u.prime for u in costs)
    for share in shares:
        assert abs(sum(map(costs.get, share)) - sum(costs.values()) / parts) <= max(costs.values())


def test_three_processes_equal_one_in_a_multirun_of_every_mode(tiny, tmp_path):
    """The second file has two primes, so one process has none."""
    lines = PAIRS.read_text(encoding="utf-8").splitlines()
    (tmp_path / "one.csv").write_text("\n".join(lines[:2]), encoding="utf-8")
    paths = PAIRS, tmp_path / "one.csv"
    process = run_command(
        tmp_path,
        *("-m", f"model.name={tiny()}", "store.dir=null", "mode=concat,finetune,vector"),
        *("corpus=file", f"corpus.path={paths[0]},{paths[1]}", BLANK_FIGURES),
        **torchrun(3),
    )
    assert process.returncode == 0, process.stderr
    assert len(list(tmp_path.glob("multirun/*/*"))) == 1
    jobs = [(mode, path) for mode in ("concat", "finetune", "vector") for path in paths]
    for folder, (mode, path) in zip(job_folders(tmp_path), jobs, strict=True):
        items = file_corpus(path=path).build().items
        expected, alone = score(tiny(), None, items, build(f"mode={mode}")["mode"])
        assert_same(pd.read_parquet(folder / "trials.parquet"), expected)
        work = record_of(folder)["work"]
        assert (work["processes"], work["scored_trials"]) == (3, alone.scored_trials)
    assert len(list(tmp_path.rglob("offline-run-*"))) == 6 + 1  # and the comparison


def test_accelerate_launch_starts_two_processes_that_equal_one(tiny, tmp_path):
    launcher = "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes=2"
    address = "--main_process_ip=127.0.0.1", f"--main_process_port={free_port()}"
    settings = f"model.name={tiny()}", "wandb.mode=disabled", *SMALL, *faulty("none")
    python = sys.executable, *launcher, *address
    process = run_command(tmp_path, *settings, python=python, GLOO_SOCKET_IFNAME=LOOPBACK)
    assert process.returncode == 0, process.stderr
    (folder,) = job_folders(tmp_path)
    assert record_of(folder)["work"]["processes"] == len(list(tmp_path.glob("scored-*"))) == 2
    assert len(scored_primes(tmp_path)) == 88
    assert_same(pd.read_parquet(folder / "trials.parquet"), score(tiny(), None, ITEMS)[0])
    assert_gloo_had_stopped(tmp_path, 2)


def test_a_failure_in_one_process_ends_that_job_alone_and_one_process_resumes_it(tiny, tmp_path):
    common = f"model.name={tiny()}", "wandb.mode=disabled", BLANK_FIGURES, *SMALL
    process = run_command(tmp_path, "-m", *common, *faulty("raise,none", rank=1), **torchrun(2))
    assert process.returncode == 1
    failed, finished = job_folders(tmp_path)
    assert "a fault in one process" in record_of(failed)["error"]
    assert not list(failed.glob("*.csv"))
    first_job = len(scored_primes(tmp_path)) - 88
    assert first_job < 30  # the other process would have done 44
    expected, _ = score(tiny(), None, ITEMS)
    assert_same(pd.read_parquet(finished / "trials.parquet"), expected)
    assert len(list(tmp_path.glob("scored-*"))) == 2
    assert_gloo_had_stopped(tmp_path, 2)

    assert run_command(tmp_path, *common, *faulty("raise", rank=1)).returncode == 0
    assert len(scored_primes(tmp_path)) <= 2 * 88
    (resumed,) = job_folders(tmp_path / "outputs")
    assert_same(pd.read_parquet(resumed / "trials.parquet"), expected)


def start_nodes(folder, *command, **options):
    """Each process stands for a node: no launcher watches both, or sets LOCAL_RANK."""
    options |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "WORLD_SIZE": "2"}
    options |= {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": LOOPBACK}
    return [start_command(folder, *command, **options, RANK=str(rank)) for rank in (0, 1)]


def test_a_frozen_worker_is_given_up(tmp_path):
    first, worker = start_nodes(tmp_path, "SIGSTOP", module="tests.signalled_node")
    try:
        assert first.communicate(timeout=90)[0] == "lost, threads left: 0\n"
    finally:
        first.kill()
        worker.kill()


def test_ctrl_c_in_a_waiting_worker_stops_the_job_and_leaves_no_thread(tmp_path):
    nodes = map(finish, start_nodes(tmp_path, "SIGINT", module="tests.signalled_node"))
    for node, ending in zip(nodes, ("lost", "interrupted"), strict=True):
        assert (node.returncode, node.stdout) == (0, f"{ending}, threads left: 0\n")
        assert "Traceback" not in node.stderr


@pytest.mark.parametrize("dying", [0, 1])
def test_when_a_node_dies_the_other_ends_by_itself(tiny, tmp_path, dying):
    command = f"model.name={tiny()}", "wandb.mode=disabled", *SMALL, *faulty("die", dying)
    nodes = start_nodes(tmp_path, *command)
    assert finish(nodes[dying]).returncode == -9
    death = time.monotonic()
    survivor = finish(nodes[1 - dying])
    assert time.monotonic() - death < 25  # its own share would take 44 s
    assert survivor.returncode == 1
    assert "Traceback" not in survivor.stderr
    assert ("processes has died" in survivor.stderr) == (dying == 1)
    assert_gloo_had_stopped(tmp_path, 1)
