"""A real browser. Run as a module, this gets one if the machine has none."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

MISSING = (
    "The tests need Chromium, on PATH or downloaded by Playwright. Install the `chromium` package "
    "(on Debian: sudo apt-get install chromium), or run: .venv/bin/playwright install chromium"
)

_ON_PATH = ("chromium", "chromium-browser", "google-chrome")
_REPORT_VIOLATIONS = """
document.addEventListener("securitypolicyviolation", (event) =>
  console.error(`CSP: ${event.violatedDirective} refused ${event.blockedURI}`));
"""


def find_chromium():
    if found := next(filter(None, map(shutil.which, _ON_PATH)), None):
        return found
    with sync_playwright() as playwright:
        downloaded = playwright.chromium.executable_path
    return downloaded if Path(downloaded).exists() else None


def get_chromium():
    if os.geteuid() == 0 and _is_debian():
        env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        subprocess.run(["apt-get", "update", "-qq"], env=env)
        subprocess.run(
            ["apt-get", "install", "-qq", "--no-install-recommends", "chromium"], env=env
        )
    else:
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"])


def _is_debian():
    return sys.platform == "linux" and platform.freedesktop_os_release()["ID"] == "debian"


@pytest.fixture(scope="session")
def chromium_path():
    return find_chromium() or pytest.fail(MISSING, pytrace=False)


# Not for the whole session: while Playwright is open this thread has a running event loop, which
# breaks `asyncio.run` and Django's ORM in other tests.
@pytest.fixture(scope="module")
def browser(chromium_path):
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=chromium_path)
        yield chromium
        chromium.close()


@pytest.fixture
def console_errors():
    """What the page has complained of. A test that expects a complaint removes it."""
    errors = []
    yield errors
    assert not errors, "The browser reported errors"


@pytest.fixture
def page(browser, console_errors):
    def note(message):
        if message.type == "error":
            console_errors.append(f"{message.text} ({message.location['url']})")

    context = browser.new_context(viewport={"width": 1360, "height": 900})
    context.add_init_script(_REPORT_VIOLATIONS)
    context.on("console", note)
    context.on("weberror", lambda problem: console_errors.append(str(problem.error)))
    yield context.new_page()
    context.close()


if __name__ == "__main__" and not find_chromium():
    get_chromium()
    sys.exit(0 if find_chromium() else MISSING)
