"""Real Java consumers, each one source file here, run against the test broker."""

import subprocess
from pathlib import Path

from controlplane.stack import tools

_HERE = Path(__file__).parent
_BIN = tools.JAVA.folder / "lib/jvm/bin"
_QUICK = ("-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")


def pinned_jars(file):
    pins = tuple(line for line in file.read_text().splitlines() if not line.startswith("#"))
    return tools.Tool(file.stem.removesuffix("-jars"), "maven", pins)


SPRING_JARS = pinned_jars(_HERE / "spring-jars.txt")
CONNECT_JARS = pinned_jars(_HERE / "connect-jars.txt")


def start(launcher, jars, source, *arguments, main=None, options=_QUICK):
    """Compiles the source and runs it in the launcher's folder, until the launcher is closed."""
    tools.install(launcher, jars)
    source, classes = _HERE / source, launcher.logs / "classes"
    path = ("-cp", f"{classes}:{jars.folder}/*:{tools.KAFKA_JARS.folder}/*")
    javac = [_BIN / "javac", *(f"-J{option}" for option in _QUICK), "-proc:none"]
    subprocess.run([*javac, *path, "-sourcepath", source.parent, "-d", classes, source], check=True)
    command = [_BIN / "java", *options, *path, main or source.stem, *arguments]
    return launcher.start(source.stem, command, cwd=launcher.logs)


def await_records(broker, process, topic, count):
    """Fails with the end of the program's log if that dies first."""
    process.wait_until(lambda: len(broker.read(topic)) >= count)
