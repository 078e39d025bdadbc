"""Runs the command as a user with no W&B account does."""

import os
import subprocess
import sys

from huggingface_hub.constants import HF_HOME


def run_command(folder, *arguments, python=(sys.executable,), **variables):
    environment = {name: value for name, value in os.environ.items() if "WANDB" not in name}
    return subprocess.run(
        [*python, "-m", "ife.run", *map(str, arguments)],
        cwd=folder,
        env=environment | {"HOME": str(folder), "HF_HOME": HF_HOME} | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )


def job_folders(folder):
    return sorted(path.parent for path in folder.rglob("run.json"))
