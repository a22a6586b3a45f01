"""Child processes that log to files and never outlive the process that started them."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from controlplane.stack.errors import StackError
from controlplane.stack.files import private_folder

Command = Sequence[str | Path]

PYTHON = (sys.executable, "-P", "-m")
"""Runs a module. `-P` stops a folder in the working directory from hiding one of our packages."""

_GRACE_SECONDS = 10
_MAX_LOG_BYTES = 8 * 2**20

# Leaves a guard in the program's process group, then becomes the program. The guard reads a pipe
# that only the parent holds open, so it wakes however the parent ends, SIGKILL included. While it
# lives, the group's id cannot pass to a stranger.
_GUARDED = f"""
stop=$1; shift
exec 9<&0 </dev/null
( (
  trap '' HUP INT TERM
  read -r _ <&9
  kill -s "$stop" $$
  waited=0
  while kill -0 $$ && [ $((waited += 1)) -le {_GRACE_SECONDS} ]; do sleep 1; done
  kill -s KILL 0
) >/dev/null 2>&1 & )
exec "$@" 9<&-
"""


class Process:
    """A program in a process group of its own, which a terminal's Ctrl-C does not reach."""

    def __init__(
        self,
        name: str,
        command: Command,
        *,
        log: Path,
        env: Mapping[str, str],
        cwd: Path | None,
        stop_signal: signal.Signals,
        pass_fds: Sequence[int],
    ) -> None:
        self.name = name
        self.log = log
        self._stop_signal = stop_signal
        self._reaping = threading.Lock()
        self._reaped = False
        with log.open("ab") as output:
            self._child = subprocess.Popen(
                ["/bin/sh", "-c", _GUARDED, name, stop_signal.name.removeprefix("SIG"), *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                env={**os.environ, "PYTHONUNBUFFERED": "1", **env},
                cwd=cwd,
                pass_fds=pass_fds,
                start_new_session=True,
            )

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def send_signal(self, number: signal.Signals) -> None:
        self._child.send_signal(number)

    def ask_to_stop(self) -> None:
        self.send_signal(self._stop_signal)

    def stop(self) -> None:
        self.ask_to_stop()
        self.reap()

    def reap(self, grace: float = _GRACE_SECONDS) -> None:
        """Give the program `grace` seconds to end, then kill whatever is left of its group."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(grace)
        with self._reaping:
            if self._reaped:
                return
            self._reaped = True
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self._child.communicate()

    def finish(self) -> None:
        """Block until the program ends, and raise unless it succeeded."""
        status = self._child.wait()
        self.reap()
        if status != 0:
            raise self.failure()

    def wait_until(self, ready: Callable[[], bool], timeout: float = 120) -> None:
        deadline = time.monotonic() + timeout
        while not ready():
            if not self.running:
                raise self.failure()
            if time.monotonic() > deadline:
                raise self.failure(f"was not ready within {timeout:.0f} s")
            time.sleep(0.1)

    def rotate_log(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            if self.log.stat().st_size > _MAX_LOG_BYTES:
                shutil.copyfile(self.log, self.log.with_suffix(".log.1"))
                os.truncate(self.log, 0)

    def failure(self, what: str | None = None) -> StackError:
        """An error that names the program, what became of it, and its log."""
        if what is None:
            status = self._child.returncode
            what = f"was ended by signal {-status}" if status < 0 else f"ended with status {status}"
        with self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - 4000))
            last_lines = log.read().decode(errors="replace").splitlines()[-8:]
        excerpt = "".join(f"\n  | {line}" for line in last_lines)
        return StackError(f"{self.name} {what}. Its log is {self.log}{excerpt}")


class Launcher:
    """Starts processes, from any thread, and stops them all when closed."""

    def __init__(self, logs: Path, *, pass_fds: Sequence[int] = ()) -> None:
        self.logs = private_folder(logs)
        self._pass_fds = pass_fds
        self._lock = threading.Lock()  # Nothing starts once `close` has taken its list.
        self._closed = False
        self._processes: list[Process] = []

    def start(
        self,
        name: str,
        command: Command,
        *,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        stop_signal: signal.Signals = signal.SIGTERM,
    ) -> Process:
        with self._lock:
            if self._closed:
                raise StackError(f"{name} was not started, because the stack is stopping.")
            process = Process(
                name,
                command,
                log=self.logs / f"{name.lower().replace(' ', '-')}.log",
                env=env or {},
                cwd=cwd,
                stop_signal=stop_signal,
                pass_fds=self._pass_fds,
            )
            self._processes.append(process)
        return process

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for process in self._processes:
            process.ask_to_stop()
        deadline = time.monotonic() + _GRACE_SECONDS
        for process in self._processes:
            process.reap(grace=max(0, deadline - time.monotonic()))
