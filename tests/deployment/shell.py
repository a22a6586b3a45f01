"""What an operator does at a shell."""

import os
import re
import subprocess
import sys
from pathlib import Path

from controlplane.stack import tools
from tests.stack.conftest import SETTINGS

ROOT = Path(__file__).parents[2]
KEY = "a-key-that-only-tests-use-0123456789-and-is-long-enough"


def settings_for(database_url):
    return {
        "DATABASE_URL": database_url,
        "CELERY_BROKER_URL": "memory://",
        "TOWPATH_SECRET_KEY": KEY,
    }


def shell(script, settings, cwd=None):
    """With none of this run's own settings, and stopping at the first failure."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(SETTINGS)}
    path = [Path(sys.executable).parent, tools.DATABASES.folder / "bin", os.environ["PATH"]]
    env = {**inherited, "PATH": os.pathsep.join(map(str, path)), **settings}
    return subprocess.run(
        ["sh", "-ec", script], env=env, cwd=cwd, capture_output=True, text=True, timeout=240
    )


def documented(page, heading):
    """The first commands under that heading."""
    section = (ROOT / "docs" / page).read_text().partition(f"## {heading}\n")[2]
    return re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1]


def follow(page, heading, settings, cwd):
    done = shell(documented(page, heading), settings, cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
