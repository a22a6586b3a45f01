"""`make screenshots`: runs a fresh demo and photographs it for the docs."""

import tempfile
from pathlib import Path
from types import SimpleNamespace

from playwright.sync_api import sync_playwright

from controlplane.demo.client import Client
from tests.browser.test_whole_loop import sign_in
from tests.stack.conftest import Run, home_with_tools
from tests.support import until
from tests.support.browser import MISSING, find_chromium

IMAGES = Path(__file__).parents[2] / "docs/images"


def photograph(demo, chromium_path):
    api = Client(demo.url, demo.users["on-call"]["token"])

    def has_a_backlog():
        consumer = api.get("consumers/stock-levels/")
        return consumer["status"]["state"] == "behind" and consumer["lag"] > 500

    until(has_a_backlog, 240)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=chromium_path, args=["--disable-lcd-text"]
        )
        page = chromium.new_page(viewport={"width": 1280, "height": 600})
        sign_in(page, demo, "owner")
        page.screenshot(path=IMAGES / "consumers.png", full_page=True)
        page.goto(f"{demo.url}/dead-letters/")
        page.screenshot(path=IMAGES / "triage.png", full_page=True)


if __name__ == "__main__":
    if not (chromium_path := find_chromium()):
        raise SystemExit(MISSING)
    with tempfile.TemporaryDirectory() as folder:
        run = Run(["demo"], home_with_tools(Path(folder) / "home"), Path(folder) / "output", {})
        try:
            photograph(SimpleNamespace(**run.ready().demo_json), chromium_path)
        finally:
            run.stop()
    print(f"Wrote to {IMAGES}")
