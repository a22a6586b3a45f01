"""The `towpath run` processes of a round."""

import itertools
import signal
import sys
from pathlib import Path

from controlplane.stack.processes import Launcher
from tests.support import until

_ROOT = Path(__file__).parents[2]
_PATIENCE = 60
TOWPATH = Path(sys.executable).with_name("towpath")


class Fleet:
    def __init__(self, folder, target, definition, environment, ledger):
        self._folder, self._ledger = folder, ledger
        self._launcher = Launcher(folder / "logs")
        self._command = [TOWPATH, "run", target, "--definition", definition]
        self._environment = {
            **environment,
            "PYTHONPATH": str(_ROOT),
            "PYTHONFAULTHANDLER": "1",
        }
        self.members = {}
        """By name. A new process takes the first free one, as a pod of a stateful set would."""

    def start(self, count=1):
        """Returns once they have passed their checks at start, which is before they have joined."""
        free = (name for n in itertools.count() if (name := f"member-{n}") not in self.members)
        for name in itertools.islice(free, count):
            self.members[name] = self._launcher.start(
                name,
                self._command,
                env=self._environment | {"TOWPATH_INSTANCE_NAME": name},
                cwd=self._folder,
                stop_signal=signal.SIGKILL,
            )
        for process in self.members.values():
            process.wait_until(lambda p=process: self._ledger.is_opened_by(p.pid), _PATIENCE)

    def kill(self, name):
        self.check()
        self.members.pop(name).stop()

    def terminate(self, *names):
        """Raises unless each exits, and cleanly."""
        self.check()
        processes = [self.members.pop(name) for name in names]
        for process in processes:
            process.send_signal(signal.SIGTERM)
        for process in processes:
            until(lambda p=process: not p.running, _PATIENCE, f"{process.name} to obey SIGTERM")
            process.finish()

    def check(self):
        """Raises if a process has ended that no fault ended."""
        for process in self.members.values():
            if not process.running:
                raise process.failure()

    def close(self):
        self._launcher.close()
