"""Fills one tool's folder: `python -m controlplane.stack.download SOURCE FOLDER PIN...`."""

import asyncio
import fcntl
import hashlib
import shutil
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rattler
import requests
from jgo.maven import MavenContext

from controlplane.stack.errors import StackError
from controlplane.stack.tools import COMPLETE

_ATTEMPTS = 3


def from_conda(specs: Sequence[str], folder: Path, cache: Path) -> None:
    async def solve_and_install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=cache / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, folder, cache_dir=cache / "packages", show_progress=False)

    asyncio.run(solve_and_install())


def from_maven(pins: Sequence[str], folder: Path, cache: Path) -> None:
    def fetch(pin: str) -> None:
        coordinate, digest = pin.split()
        keep_jar(_download_jar(coordinate, cache), digest, folder)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(fetch, pins))


def _download_jar(coordinate: str, cache: Path, attempt: int = 1) -> Path:
    """jgo connects anew for each file, and one lost connection should not undo the rest."""
    group, name, version = coordinate.split(":")
    # A folder for each attempt, or jgo would take a cut-off file for a whole one.
    maven = MavenContext(repo_cache=cache / str(attempt), timeout=30)
    try:
        return maven.project(group, name).at_version(version).artifact().resolve()
    except requests.RequestException:
        if attempt == _ATTEMPTS:
            raise
    time.sleep(attempt)
    return _download_jar(coordinate, cache, attempt + 1)


def keep_jar(jar: Path, digest: str, folder: Path) -> None:
    if hashlib.sha256(jar.read_bytes()).hexdigest() != digest:
        raise StackError(f"{jar.name} does not match its pinned SHA-256, so it was not installed.")
    shutil.copy(jar, folder)


def download(source: str, folder: Path, pins: Sequence[str]) -> None:
    """Several processes may call this at once, and any of them may be cut off."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (folder / COMPLETE).exists():
            return
        cache = folder.with_suffix(".cache")
        for leftover in (folder, cache):
            shutil.rmtree(leftover, ignore_errors=True)
            leftover.mkdir()
        {"conda": from_conda, "maven": from_maven}[source](pins, folder, cache)
        shutil.rmtree(cache)
        (folder / COMPLETE).touch()


if __name__ == "__main__":
    try:
        download(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
    except Exception as error:
        sys.exit(f"{error}\nStart again to retry: the tools that are complete are kept.")
