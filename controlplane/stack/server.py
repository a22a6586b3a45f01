"""What the three private servers have in common."""

import signal
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

from controlplane.stack import tools
from controlplane.stack.files import private_folder
from controlplane.stack.ports import free_port
from controlplane.stack.processes import Launcher, Process


class Server(ABC):
    """A server on loopback. It comes back on the same port, with the same data."""

    name: ClassVar[str]
    needs: ClassVar[tuple[tools.Tool, ...]]
    kill_signal: ClassVar[signal.Signals] = signal.SIGKILL

    process: Process  # Set by `start`.

    def __init__(self, launcher: Launcher, folder: Path, port: int | None = None) -> None:
        self.launcher = launcher
        self.folder = private_folder(folder)
        self.port = port or free_port()

    def start(self) -> None:
        """Block until the server answers, installing it and making its data first if need be."""
        tools.install(self.launcher, *self.needs)
        self.process = self._launch()
        self.process.wait_until(self._answers)

    def stop(self) -> None:
        self.process.stop()

    def kill(self) -> None:
        """End the server as a crash would."""
        self.process.send_signal(self.kill_signal)
        self.process.reap()

    @abstractmethod
    def _launch(self) -> Process: ...

    @abstractmethod
    def _answers(self) -> bool: ...
