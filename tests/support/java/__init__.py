"""Real Java consumers, each one source file here, run against the test broker."""

import subprocess
from pathlib import Path

from controlplane.stack import tools

_HERE = Path(__file__).parent
_BIN = tools.JAVA.folder / "lib/jvm/bin"
_QUICK = ("-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")


def _jars(name):
    lines = (_HERE / f"{name}-jars.txt").read_text().splitlines()
    return tools.Tool(name, "maven", tuple(line for line in lines if not line.startswith("#")))


SPRING_JARS = _jars("spring")
CONNECT_JARS = _jars("connect")


def start(launcher, jars, source, *arguments, main=None):
    """Compiles the source and runs it in the launcher's folder, until the launcher is closed."""
    tools.install(launcher, jars)
    name, classes = Path(source).stem, launcher.logs / "classes"
    path = ("-cp", f"{classes}:{jars.folder}/*:{tools.KAFKA_JARS.folder}/*")
    javac = [_BIN / "javac", *(f"-J{option}" for option in _QUICK), "-proc:none"]
    subprocess.run([*javac, *path, "-d", classes, _HERE / source], check=True)
    command = [_BIN / "java", *_QUICK, *path, main or name, *arguments]
    return launcher.start(name, command, cwd=launcher.logs)


def await_records(broker, process, topic, count):
    """Fails with the end of the program's log if that dies first."""
    process.wait_until(lambda: len(broker.read(topic)) >= count)
