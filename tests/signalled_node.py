"""One of two nodes. The worker gets the named signal once it has done its share and waits."""

import os
import signal
import sys
import threading
import time
from datetime import timedelta
from pathlib import Path

from accelerate import PartialState  # noqa: F401  (slow, so it must not count as silence)

from ife.records import UserError
from ife.scoring import distributed


def endless_share():
    while True:
        time.sleep(0.1)
        yield


def short_share():
    threading.Timer(1, os.kill, (os.getpid(), signal.Signals[sys.argv[1]])).start()
    yield


if __name__ == "__main__":
    Path(f"ready-{os.getpid()}").touch()
    while len(list(Path().glob("ready-*"))) < 2:
        time.sleep(0.1)
    distributed._SILENCE_THAT_MEANS_DEATH = timedelta(seconds=8)
    try:
        with distributed.joining_processes():
            list(distributed.spread(endless_share(), [short_share]))
    except (UserError, KeyboardInterrupt) as error:
        ending = "lost" if isinstance(error, UserError) else "interrupted"
        print(f"{ending}, threads left: {sum(each.daemon for each in threading.enumerate())}")
