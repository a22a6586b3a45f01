"""What every page owes its reader."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.browser.test_whole_loop import sign_in
from tests.support import unique, until


@pytest.fixture(scope="module")
def failing(product, kafka):
    """An approved consumer's name and its dead-letter topic, which holds one record."""
    name, topic, owner = unique("mailer"), kafka.create_topic(), product.client("owner")
    definition = {
        "name": name,
        "cluster": product.cluster,
        "topics": [kafka.create_topic()],
        "groupId": name,
        "owner": {"team": product.team},
        "errorHandling": {"dltTopic": topic},
    }
    approval = owner.post("consumers/", definition=definition)["approval"]
    product.client("reviewer").post(f"approvals/{approval['id']}/approve/")
    kafka.produce(topic, [{"key": "first", "value": "x" * 500}])
    until(lambda: list(owner.each("dead-letters/", consumer=name)))
    return name, topic


@pytest.mark.parametrize(("scheme", "width"), [("light", 1360), ("dark", 390)])
def test_pages_are_accessible_and_fit_the_screen(page, product, failing, scheme, width):
    name, _ = failing
    [letter, *_] = product.client("owner").each("dead-letters/", consumer=name)
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    sign_in(page, product, "owner")
    for path in (
        *("", f"consumers/{name}/", f"consumers/{name}/revisions/1/", f"consumers/{name}/revise/"),
        *("consumers/-/register/", f"consumers/{name}/revisions/", f"consumers/{name}/promote/"),
        *(f"dead-letters/?consumer={name}", f"dead-letters/{letter['id']}/", "history/"),
        *(f"consumers/{name}/reset/?to=earliest", f"backfills/?consumer={name}"),
    ):
        page.goto(f"{product.url}/{path}")
        found = Axe().run(page)
        assert not found.violations_count, f"/{path}\n{found.generate_report()}"
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path


def test_a_live_list_keeps_focus_and_ticks(page, product, kafka, failing):
    name, topic = failing
    sign_in(page, product, "on-call")
    page.goto(f"{product.url}/dead-letters/?consumer={name}&by=record")
    oldest = page.get_by_role("link", name="Unknown failure").last
    oldest.focus()
    kafka.produce(topic, [{"key": "second", "value": "{}"}])
    expect(page.locator("#letters")).to_contain_text("second")
    expect(oldest).to_be_focused()

    tick = page.get_by_role("checkbox").last
    tick.check()
    for _ in range(2):
        with page.expect_response(page.url):
            pass
    expect(tick).to_be_checked()


def test_a_live_page_that_cannot_refresh_says_so(page, product, console_errors):
    sign_in(page, product, "on-call")
    page.context.set_offline(True)
    expect(page.locator("#offline")).to_be_visible()
    page.context.set_offline(False)
    expect(page.locator("#offline")).to_be_hidden()
    console_errors.clear()
