"""Runs a stack in the foreground: starts it, watches its parts, and stops them all."""

import contextlib
import fcntl
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import IO, TypeVar

import click

from controlplane.stack import ports
from controlplane.stack.errors import StackError
from controlplane.stack.files import private_folder, towpath_home, write_private
from controlplane.stack.processes import Launcher, Process

Result = TypeVar("Result")

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_LEFTOVER_SECONDS = 20

PUBLISHED = ("demo.json", "environment.json")
"""Files in TOWPATH_HOME that exist only while a stack is running."""


class Supervisor:
    """What a start-up routine works with. It may be used from any thread."""

    def __init__(self, folder: Path, port: int, held_by_parts: IO[str]) -> None:
        self.folder = private_folder(folder)
        self.port = port
        self.logs = folder / "logs"
        # Stopped in reverse, so that each part can still reach what it needs while it stops.
        self.servers, self.product, self.clients = (
            Launcher(self.logs, pass_fds=[held_by_parts.fileno()]) for _ in range(3)
        )
        self._began = time.monotonic()
        self._lock = threading.Lock()  # Guards the two fields below.
        self._watched: dict[Process, bool] = {}
        self._closed = False

    def progress(self, message: str) -> None:
        if not self._closed:
            say(click.style(f"{time.monotonic() - self._began:5.1f} s  ", dim=True) + message)

    def watch(self, *processes: Process, vital: bool = True) -> None:
        """The death of a vital process stops the stack. Any other is reported."""
        with self._lock:
            self._watched.update(dict.fromkeys(processes, vital))

    def publish(self, file: Path, text: str) -> None:
        """Write one of the `PUBLISHED` files."""
        with self._lock:
            if not self._closed:
                write_private(file, text)

    def check(self) -> None:
        with self._lock:
            for process, vital in list(self._watched.items()):
                if process.running:
                    process.rotate_log()
                elif vital:
                    raise process.failure()
                else:
                    del self._watched[process]
                    say(f"{process.failure()}\nThe rest keeps running.")

    def close(self) -> None:
        with self._lock:
            self._closed = True
            _unpublish()
        say("\nStopping…")
        for launcher in (self.clients, self.product, self.servers):
            launcher.close()
        say(f"Stopped. The data stays in {self.folder}")


def supervise(name: str, port: int, start: Callable[[Supervisor], None]) -> None:
    """Block until a signal asks to stop. Raises `StackError` if a part cannot start, or dies."""
    with _claim_home() as held_by_parts:
        _unpublish()
        if not ports.is_free(port):
            raise StackError(
                f"The web server cannot listen on port {port}: it is in use, or not open to this "
                f"user. Stop what is using it, or choose another, as in PORT={ports.free_port()}."
            )
        received: list[int] = []
        for number in _STOP_SIGNALS:
            signal.signal(number, lambda number, _: received.append(number))
        with contextlib.closing(Supervisor(towpath_home() / name, port, held_by_parts)) as stack:
            # On a thread, so that a signal or a death is noticed at any point of the start.
            starting = in_background(lambda: start(stack))
            while not received:
                stack.check()
                if starting.done():
                    starting.result()
                time.sleep(0.2)


def in_background(work: Callable[[], Result]) -> Future[Result]:
    """Unlike an executor's, this thread does not hold up the exit."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def say(message: str) -> None:
    with contextlib.suppress(OSError):  # A terminal that has closed must not stop the clean-up.
        click.echo(message)


def _unpublish() -> None:
    for name in PUBLISHED:
        (towpath_home() / name).unlink(missing_ok=True)


@contextlib.contextmanager
def _claim_home() -> Iterator[IO[str]]:
    """Take the supervisor's lock, and the one that every part inherits.

    The second is free only once every part of an earlier start has gone.
    """
    home = towpath_home()
    with contextlib.ExitStack() as files:
        try:
            private_folder(home)
            own = files.enter_context((home / "supervisor.lock").open("w"))
            inherited = files.enter_context((home / "parts.lock").open("w"))
        except OSError as error:
            raise StackError(
                f"Cannot keep data in {home}: {error.strerror}. Set TOWPATH_HOME to another folder."
            ) from error
        if not _lock(own, patience=0):
            raise StackError(
                f"Towpath is already running on {home}. "
                "Stop it, or give this one a TOWPATH_HOME and a PORT of its own."
            )
        if not _lock(inherited, patience=0):
            say("Waiting for the parts of an earlier start to stop…")
            if not _lock(inherited, patience=_LEFTOVER_SECONDS):
                raise StackError(
                    f"Parts of an earlier start are still running. `lsof '{inherited.name}'` "
                    "lists them: end them, and start again."
                )
        yield inherited


def _lock(file: IO[str], *, patience: float) -> bool:
    deadline = time.monotonic() + patience
    while True:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.1)
        else:
            return True
