"""Prometheus's rule checker. conda-forge's builds of Prometheus leave it out; Debian's have it."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from controlplane.stack.files import private_folder, towpath_home

MISSING = (
    "The tests need promtool on PATH. It comes with Prometheus (on macOS: brew install prometheus; "
    "on Debian, `sudo apt-get update` lets the tests fetch it)."
)
# Newer releases of Debian give it a package of its own.
_PACKAGES = ("promtool", "prometheus")


def find_promtool():
    if found := shutil.which("promtool"):
        return found
    kept = private_folder(towpath_home() / "tools") / "promtool"
    if not kept.exists() and shutil.which("apt-get"):
        _unpack(kept)
    return kept if kept.exists() else pytest.fail(MISSING, pytrace=False)


def _unpack(kept):
    """Takes the one program from the package: installing that would start a server."""
    if os.geteuid() == 0:
        subprocess.run(["apt-get", "update", "-qq"])
    with tempfile.TemporaryDirectory(dir=kept.parent) as folder:
        for name in _PACKAGES:
            if subprocess.run(["apt-get", "download", "-qq", name], cwd=folder).returncode == 0:
                [package] = Path(folder).glob("*.deb")
                subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)
                Path(folder, "usr/bin/promtool").replace(kept)
                return
