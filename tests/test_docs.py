"""The manual matches the code."""

import re
import runpy
from pathlib import Path

from towpath.files import read_text
from towpath.runtime import signals

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def test_the_generated_pages_are_up_to_date():
    for page, text in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]():
        assert page.read_text() == text, "Run `make docs`."


def test_every_link_between_pages_leads_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_every_definition_in_the_manual_can_be_read():
    texts = [
        t for p in PAGES for t in re.findall(r"```yaml\n(kafkaConsumer.*?)```", p.read_text(), re.S)
    ]
    assert texts
    assert all(read_text(text).definitions for text in texts)


def test_every_metric_of_the_runtime_is_listed():
    page = (ROOT / "docs/metrics.md").read_text()
    names = [*(f"{name}_total" for name in signals.COUNTERS), *signals.HISTOGRAMS, *signals.GAUGES]
    assert [name for name in names if f"`{name}`" not in page] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
