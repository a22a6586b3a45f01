"""`--processes N`: the same command N times, as members of one group."""

import os
import signal
import subprocess
import sys
import time

from towpath.runtime.process import STOP_SIGNALS
from towpath.runtime.signals import log


def run_siblings(count: int) -> int:
    """They live and stop together, so that whatever restarts this process restarts them all."""
    signals: list[int] = []
    for number in STOP_SIGNALS:
        signal.signal(number, lambda number, _: signals.append(number))
    children = [
        subprocess.Popen(
            [sys.executable, *sys.orig_argv[1:], f"--sibling={index}", f"--parent={os.getpid()}"]
        )
        for index in range(count)
    ]
    while not signals and all(child.poll() is None for child in children):
        time.sleep(0.05)
    died = [] if signals else [child for child in children if child.poll() is not None]
    for child in died:
        log.error(
            "Process %d ended with status %d: stopping the rest.", child.pid, child.returncode
        )
    for child in children:
        child.terminate()
    # One that was still starting has no handler yet, and dies of the signal itself.
    failed = [child for child in children if child.wait() not in (0, -signal.SIGTERM)]
    return 1 if died or failed else 0
