"""Whether a process on this machine is at work. The check loads no Django, so it is quick.

A process with no port touches a file each time that its loop turns and its server has answered.
"""

import time
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from controlplane.stack.files import private_folder, towpath_home

PATIENCE_SECONDS = 30
NEEDS = {"worker": "Valkey", "beat": "Valkey", "watcher": "PostgreSQL"}


class Unhealthy(Exception):
    pass


def note(part: str) -> None:
    with suppress(OSError):  # A full or read-only disk fails the check, and not the work.
        private_folder(towpath_home())
        _file(part).touch()


def forget(part: str) -> None:
    """A process that starts must not pass for the one before it."""
    with suppress(OSError):
        _file(part).unlink()


def check(part: str) -> None:
    try:
        age = time.time() - _file(part).stat().st_mtime
    except OSError:
        raise Unhealthy(
            f"The {part} has not begun work, or cannot write in {towpath_home()}."
        ) from None
    if age > PATIENCE_SECONDS:
        raise Unhealthy(
            f"The {part} last worked {age:.0f} s ago. It has stopped, or lost {NEEDS[part]}."
        )


def check_web(host: str, port: int) -> None:
    connection = HTTPConnection(
        {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port, timeout=8
    )
    try:
        connection.request("GET", "/readyz")
        answer = connection.getresponse()
        if answer.status != 200:
            raise Unhealthy(answer.read(200).decode(errors="replace").strip())
    except (OSError, HTTPException) as error:
        raise Unhealthy(f"The web server does not answer on port {port}: {error}") from None
    finally:
        connection.close()


def _file(part: str) -> Path:
    return towpath_home() / f"{part}.alive"
