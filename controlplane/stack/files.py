"""Where the stack keeps its files, and how it keeps them private and whole."""

import json
import os
import secrets
import tempfile
from pathlib import Path


def towpath_home() -> Path:
    return Path(os.environ.get("TOWPATH_HOME") or "~/.towpath").expanduser().absolute()


def environment_file() -> Path:
    """The settings of the stack that is running, for commands that are run beside it."""
    return towpath_home() / "environment.json"


def running_environment() -> dict[str, str]:
    file = environment_file()
    return dict(json.loads(file.read_bytes())) if file.exists() else {}


def private_folder(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def write_private(path: Path, text: str) -> None:
    """Write a file that only its owner can read, and that nobody sees half written."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as draft:
        draft.write(text)
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)


def kept_secret(path: Path, length: int = 48) -> str:
    """A random secret that is made once and is the same at every later start."""
    if not path.exists():
        write_private(path, secrets.token_hex(length // 2))
    return path.read_text(encoding="utf-8").strip()
