"""Enough of sbatch, srun, scontrol and sacct to run submitit's batch script on this machine."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

JOB = "7"
SECONDS_AFTER_A_LOSS = 20  # submitit takes up to 17 to give up on a task


def install(folder):
    folder.mkdir()
    for name in ("sbatch", "srun", "scontrol", "sacct"):
        (folder / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" "{__file__}" {name} "$@"\n')
        (folder / name).chmod(0o755)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


def sbatch(script):
    Path("batch.sh").write_text(Path(script).read_text())
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.Popen([sys.executable, __file__, "schedule"], **quiet)
    print(f"Submitted batch job {JOB}")


def schedule():
    array = re.search(r"--array=0-(\d+)", Path("batch.sh").read_text())
    for task in range(int(array[1]) + 1):
        if task and not list(Path().rglob(f"{JOB}_{task - 1}_*result.pkl")):
            Path(f"lost-{task - 1}").touch()
            time.sleep(SECONDS_AFTER_A_LOSS)
        place = {"JOB_ID": JOB, "ARRAY_JOB_ID": JOB, "ARRAY_TASK_ID": str(task), "NTASKS": "1"}
        environment = os.environ | {f"SLURM_{name}": value for name, value in place.items()}
        Path("requeued").touch()
        while Path("requeued").exists():
            Path("requeued").unlink()
            subprocess.run(["bash", "batch.sh"], env=environment)


def srun(*arguments):
    with Path("slurm.log").open("a") as log:
        subprocess.run(arguments[arguments.index(sys.executable) :], stdout=log, stderr=log)


def scontrol(verb, job):
    Path("requeued").touch()


def sacct(*_):
    print(f"JobID|State|NodeList\n{JOB}_[0-9]|RUNNING|here")
    for path in Path().glob("lost-*"):
        print(f"{JOB}_{path.name.removeprefix('lost-')}|OUT_OF_MEMORY|here")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
