"""Runs the command as a user with no W&B account does."""

import json
import os
import signal
import subprocess
import sys
import time

from huggingface_hub.constants import HF_HOME
from matplotlib import get_cachedir

from tests.conftest import ROOT

SMALL = ["corpus.targets_per_verb=1", "corpus.primes_per_verb=2"]


def start_command(folder, *arguments, python=(sys.executable,), module="ife.run", **variables):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("WANDB", "OPENAI"))}
    environment |= {"HOME": str(folder), "HF_HOME": HF_HOME, "PYTHONPATH": str(ROOT)}
    environment["MPLCONFIGDIR"] = get_cachedir()  # or each new home lists the fonts again
    return subprocess.Popen(
        [*python, "-m", module, *map(str, arguments)],
        cwd=folder,
        env=environment | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell makes its background jobs ignore Ctrl-C, and they pass that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def finish(process):
    try:
        output, errors = process.communicate(timeout=300)
    finally:
        process.terminate()
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


def run_command(folder, *arguments, **options):
    return finish(start_command(folder, *arguments, **options))


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def record_of(folder):
    return json.loads((folder / "run.json").read_text())


def job_folders(folder):
    return sorted(path.parent for path in folder.rglob("run.json"))


def read_wandb(run):
    command = [sys.executable, "-m", "wandb", "leet", "summary", "--keys", "*", str(run)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
