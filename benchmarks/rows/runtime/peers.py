"""The other contenders, each installed under TOWPATH_HOME when first needed."""

import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import uv

from benchmarks import contenders
from benchmarks.bench import Bench
from benchmarks.rows.runtime.runs import SOURCES, Run, orders_for, start_python
from benchmarks.rows.runtime.topics import Topic
from controlplane.stack import tools
from controlplane.stack.files import write_private
from controlplane.stack.processes import Launcher, Process
from tests.support import java
from tests.support.wait import unique

_JVM_OPTIONS = ("-Xms1g", "-Xmx1g", "-XX:+UseParallelGC")


@dataclass(frozen=True)
class PythonPeer:
    name: str
    orders: Mapping[str, object]
    processes: int = 1

    @contextmanager
    def running(self, bench: Bench, topic: Topic) -> Iterator[Run]:
        group = unique("bench")
        orders = orders_for(bench, topic, group, self.orders)
        with bench.launcher(self.name) as launcher:
            command = [self._python(launcher), "-m", f"{contenders.__name__}.with_{self.name}"]
            processes = [
                start_python(launcher, self.name, command, orders) for _ in range(self.processes)
            ]
            yield Run(group, launcher.logs, processes)

    def _python(self, launcher: Launcher) -> str | Path:
        pins = SOURCES / "pins" / f"{self.name}.txt"
        if not pins.exists():
            return sys.executable
        tool = tools.Tool(self.name, "pypi", (sys.version, *pins.read_text().splitlines()))
        python = tool.folder / "bin" / "python"
        if not (tool.installed and python.exists()):
            shutil.rmtree(tool.folder, ignore_errors=True)
            for arguments in (
                ["venv", "--python", sys.executable, tool.folder],
                ["pip", "install", "--python", python, "--compile-bytecode", "-r", pins],
            ):
                launcher.start(f"Download of {self.name}", [uv.find_uv_bin(), *arguments]).finish()
            (tool.folder / tools.COMPLETE).touch()
        return python


@dataclass(frozen=True)
class JavaPeer:
    process: Process
    orders: Mapping[str, object]
    processes = 1

    @contextmanager
    def running(self, bench: Bench, topic: Topic) -> Iterator[Run]:
        group, folder = unique("bench"), self.process.log.parent
        tally = folder / "java.tally"
        tally.unlink(missing_ok=True)
        write_private(folder / "orders", orders_for(bench, topic, group, self.orders))
        self.process.wait_until(tally.exists, timeout=600)
        yield Run(group, folder, [self.process])


@contextmanager
def warm_java(
    bench: Bench, source: str, pins: str, measure: Callable[[JavaPeer], float], **orders: object
) -> Iterator[Callable[[], float]]:
    """A contender whose JVM lasts for the block, and first does the whole work once, untimed."""
    own = java.pinned_jars(SOURCES / "pins" / f"{pins}-jars.txt")
    jars = tools.Tool(own.name, own.source, (*java.SPRING_JARS.pins, *own.pins))

    @cache
    def warmed() -> JavaPeer:
        peer = JavaPeer(java.start(launcher, jars, SOURCES / source, options=_JVM_OPTIONS), orders)
        measure(peer)
        return peer

    with bench.launcher(pins) as launcher:
        yield lambda: measure(warmed())
