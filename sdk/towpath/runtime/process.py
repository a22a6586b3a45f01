"""Runs an instance as a process: signals, the shutdown deadline, and the exit code."""

import logging
import math
import os
import signal
import sys
import threading
import time
import traceback
from typing import NoReturn

from towpath.collector import tune_collector
from towpath.errors import SetupError
from towpath.runtime.accounting import describe
from towpath.runtime.assignment import HookFailed
from towpath.runtime.instance import Instance
from towpath.runtime.signals import log

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_EXIT_SECONDS = 3


def run_process(instance: Instance, *, parent: int | None = None) -> int:
    """The main thread only watches. Kafka's client can block for a whole session timeout when the
    broker is gone, and then neither a signal handler nor a deadline would get to run."""
    errors: list[BaseException] = []
    signals: list[int] = []

    def run() -> None:
        try:
            instance.run()
        except BaseException as error:
            errors.append(error)

    for number in STOP_SIGNALS:
        signal.signal(number, lambda number, _: signals.append(number))
    tune_collector()
    thread = threading.Thread(target=run, name="towpath-poll", daemon=True)
    thread.start()
    while thread.is_alive():
        thread.join(0.02)
        if signals or (parent and os.getppid() != parent):
            instance.stop()
        if thread.is_alive() and time.monotonic() >= instance.deadline:
            log.warning("Exiting without waiting any longer. What is not committed comes again.")
            _exit_now(0 if signals else 1)
    for error in errors:
        _explain(error)
    if instance.has_running_handlers:
        _exit_now(len(errors))
    _bound_exit(max(instance.deadline - time.monotonic(), 0), len(errors))
    return len(errors)


def _bound_exit(grace_left: float, code: int) -> None:
    """The interpreter waits for threads, and one may never end: a hook's, or the service's own."""
    seconds = grace_left if grace_left < math.inf else _EXIT_SECONDS
    timer = threading.Timer(seconds, _exit_now, [code])
    timer.daemon = True
    timer.start()


def _explain(error: BaseException) -> None:
    if isinstance(error, SetupError | HookFailed):
        log.error("%s", error)
    else:
        frames = "".join(traceback.format_tb(error.__traceback__))
        log.error("Stopped by %s.\n%s", describe(error), frames)


def _exit_now(code: int) -> NoReturn:
    """An ordinary exit would wait for the threads."""
    logging.shutdown()
    sys.stdout.flush()
    os._exit(code)
