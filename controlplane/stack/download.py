"""Fills one tool's folder: `python -m controlplane.stack.download SOURCE FOLDER PIN...`."""

import asyncio
import fcntl
import hashlib
import shutil
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rattler
from jgo.constants import MAVEN_CENTRAL_URL
from jgo.maven import MavenContext

from controlplane.stack.errors import StackError
from controlplane.stack.tools import COMPLETE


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
    maven = MavenContext(repo_cache=cache, remote_repos={"central": MAVEN_CENTRAL_URL}, timeout=60)

    def fetch(pin: str) -> None:
        coordinate, digest = pin.split()
        group, name, version = coordinate.split(":")
        keep_jar(
            maven.project(group, name).at_version(version).artifact().resolve(), digest, folder
        )

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(fetch, pins))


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
    download(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
