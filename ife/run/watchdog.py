"""Ends a parallel sweep's workers when the sweep ends, even if that was by kill -9."""

import os
import subprocess
import sys
import uuid
from contextlib import suppress

import psutil

_MARK = "IFE_SWEEP"
_SECONDS_TO_END = 3


def start_watchdog() -> subprocess.Popen[bytes]:
    """It acts when its standard input closes, as that does once this process is gone."""
    mark = uuid.uuid4().hex
    quiet = subprocess.DEVNULL
    command = [sys.executable, "-P", __file__, mark]
    watchdog = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    )
    os.environ[_MARK] = mark  # every worker inherits it
    return watchdog


if __name__ == "__main__":
    sys.stdin.read()
    processes = psutil.process_iter(["environ"])
    workers = [each for each in processes if (each.info["environ"] or {}).get(_MARK) == sys.argv[1]]
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for worker in workers:
            with suppress(psutil.NoSuchProcess):
                stop(worker)
        _, workers = psutil.wait_procs(workers, _SECONDS_TO_END)
