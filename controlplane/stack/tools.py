"""The servers' programs, installed under TOWPATH_HOME when first needed."""

import hashlib
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from controlplane.stack.errors import StackError
from controlplane.stack.files import private_folder, towpath_home
from controlplane.stack.processes import PYTHON, Launcher

COMPLETE = ".complete"

# Conda writes a tool's folder into its programs, where there is room for 255 bytes.
_MAX_HOME_BYTES = 230


@dataclass(frozen=True)
class Tool:
    name: str
    source: str  # "conda" or "maven"
    pins: tuple[str, ...]

    @property
    def folder(self) -> Path:
        # Named for its pins, so that new pins never change a tool under a running server.
        digest = hashlib.sha256("\n".join(self.pins).encode()).hexdigest()[:8]
        return towpath_home() / "tools" / f"{self.name}-{digest}"

    @property
    def installed(self) -> bool:
        return (self.folder / COMPLETE).exists()


def _jar_pins() -> tuple[str, ...]:
    text = resources.files("controlplane.stack").joinpath("kafka-jars.txt").read_text()
    return tuple(line for line in text.splitlines() if not line.startswith("#"))


DATABASES = Tool("databases", "conda", ("postgresql 18.*", "valkey-server 9.*"))
JAVA = Tool("java", "conda", ("openjdk 25.*",))
KAFKA_JARS = Tool("kafka", "maven", _jar_pins())


def install(launcher: Launcher, *tools: Tool) -> None:
    """Download what is missing, in parallel, and block until all of it is there.

    Each download is a process, because a thread inside a library cannot be interrupted.
    """
    if len(bytes(private_folder(towpath_home()))) > _MAX_HOME_BYTES:
        raise StackError(f"Set TOWPATH_HOME to a path of at most {_MAX_HOME_BYTES} bytes.")
    command = [*PYTHON, "controlplane.stack.download"]
    downloads = [
        launcher.start(f"Download of {tool.name}", [*command, tool.source, tool.folder, *tool.pins])
        for tool in tools
        if not tool.installed
    ]
    for download in downloads:
        download.finish()
