import json
import os
import re
import signal
import subprocess
import sys

import pytest

from controlplane.stack.files import private_folder, towpath_home
from controlplane.stack.ports import free_port
from tests.support import until

SETTINGS = ("DATABASE_URL", "CELERY_BROKER_URL", "KAFKA_", "DJANGO_", "TOWPATH_", "PORT")


class Run:
    """`towpath-server`, as a person runs it in a terminal."""

    def __init__(self, arguments, home, output_file, env):
        self.home, self._output_file = home, output_file
        self.port = int(env.setdefault("PORT", str(free_port())))
        self.url = f"http://127.0.0.1:{self.port}"
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(SETTINGS)}
        with output_file.open("w") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "controlplane.cli", *arguments],
                env={**inherited, "TOWPATH_HOME": str(home), **env},
                stdout=output,
                stderr=subprocess.STDOUT,
            )

    @property
    def output(self):
        return self._output_file.read_text()

    @property
    def ports(self):
        return [self.port, *map(int, re.findall(r"is up, on port (\d+)", self.output))]

    @property
    def demo_json(self):
        return json.loads((self.home / "demo.json").read_text())

    def ready(self):
        def announced():
            assert self.process.poll() is None, self.output
            return "Ctrl-C stops" in self.output

        until(announced, timeout=240)
        return self

    def status(self):
        return self.process.wait(60)

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        return self.status()


def home_with_tools(path):
    """An empty TOWPATH_HOME, which shares the downloaded tools."""
    home = private_folder(path)
    (home / "tools").symlink_to(private_folder(private_folder(towpath_home()) / "tools"))
    return home


@pytest.fixture
def home(tmp_path):
    return home_with_tools(tmp_path / ("a café's home, " + "long " * 20).strip())


@pytest.fixture
def towpath_server(home, tmp_path):
    runs = []

    def run(*arguments, **env):
        runs.append(Run(arguments, home, tmp_path / f"output-{len(runs)}", env))
        return runs[-1]

    yield run
    for started in runs:
        started.stop()
