"""A mode that scores as concat does, keeps a diary of it, and goes wrong on request."""

import atexit
import json
import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from torch import distributed

from ife.modes.concat import Concat

PRIMES_BEFORE_FAULT = 4


def faulty(fault, rank=0):
    """The overrides that choose it."""
    return "mode._target_=tests.faults.Faulty", f"+mode.fault={fault}", f"+mode.rank={rank}"


def scored_primes(folder):
    return [line for path in folder.glob("scored-*") for line in path.read_text().splitlines()]


def gloo_at_exit(folder):
    return [json.loads(path.read_text()) for path in folder.glob("gloo-*")]


def _gloo_groups():
    """Linux alone lists a process's threads here, and one may end while they are read."""
    count = 0
    for thread in Path("/proc/self/task").glob("*"):
        with suppress(OSError):
            count += (thread / "comm").read_text() == "gloo_tcp_loop\n"
    return count


def _record_gloo(default_group, path):
    deadline = time.monotonic() + 3  # a thread that has ended is listed a little longer
    while _gloo_groups() > 1 and time.monotonic() < deadline:
        time.sleep(0.1)
    messages = default_group._get_sequence_number_for_group()
    path.write_text(json.dumps({"groups": _gloo_groups(), "default_messages": messages}))


if distributed.is_initialized():  # this is one of a job's processes
    atexit.register(_record_gloo, distributed.group.WORLD, Path(f"gloo-{os.getpid()}").absolute())


class Faulty(Concat):
    fault: str
    rank: int
    pause: int = 0

    def key(self, corpus):
        return {"name": "concat", "fault": self.fault}

    def score(self, model, units, corpus):
        """A fault happens once in a folder. Until it has, the other processes dawdle."""
        happened, rank = Path(f"happened-{self.fault}"), int(os.environ.get("RANK", 0))
        is_armed = self.fault != "none" and not happened.exists()
        for number, unit in enumerate(units):
            if is_armed and rank != self.rank:
                time.sleep(1)
            elif is_armed and number == PRIMES_BEFORE_FAULT:
                happened.write_text(str(os.getpid()))
                self._go_wrong()
            (batch,) = super().score(model, [unit], corpus)
            with Path(f"scored-{os.getpid()}").open("a") as diary:
                print(unit.prime, file=diary)
            if is_armed and self.fault == "hang" and number == PRIMES_BEFORE_FAULT - 1:
                time.sleep(self.pause)
            yield batch

    def _go_wrong(self):
        if self.fault == "raise":
            raise ZeroDivisionError("a fault in one process")
        if self.fault == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(300)  # "hang": until a signal comes from outside
