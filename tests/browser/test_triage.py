"""The triage desk, with no mouse."""

import json
import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.browser.test_whole_loop import sign_in
from tests.support import unique, until
from towpath.wire.headers import Stamp

MARKUP = "<img src=x onerror=alert(1)>"
LONG = "VeryLong" * 25
TIMEOUTS = 53


def record(order, error_class, message):
    failure = Stamp(reason="error", error_class=error_class, error_message=message)
    value = json.dumps({"order": order, "note": MARKUP})
    return {"key": order, "value": value, "headers": [("note", MARKUP), *failure.as_headers()]}


@pytest.fixture(scope="module")
def name(product, kafka):
    """A consumer with a page and more of one failure, and one of another."""
    name, topic, owner = (
        unique("shipper-with-a-long-name"),
        kafka.create_topic(),
        product.client("owner"),
    )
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
    late = [record(f"ORD-{n}", "Timeout", f"Order {n} is late") for n in range(TIMEOUTS)]
    kafka.produce(topic, [*late, record(LONG, LONG, LONG)])
    until(lambda: owner.get(f"dead-letters/count/?consumer={name}")["count"] == TIMEOUTS + 1)
    return name


def keys(page, *presses):
    for press in presses:
        page.keyboard.press(press)


def leave_by(page, press):
    with page.expect_navigation():
        page.keyboard.press(press)


def test_on_call_triages_by_keyboard(page, product, name):
    main, drawer = page.get_by_role("main"), page.get_by_role("dialog", name="Dead letter")
    sign_in(page, product, "on-call")
    page.goto(f"{product.url}/dead-letters/?consumer={name}&state=open")
    keys(page, "?")
    expect(page.get_by_role("dialog", name="Keyboard")).to_be_visible()

    # The largest cause comes first.
    keys(page, "Escape", "j")
    expect(page.get_by_role("link", name="Timeout")).to_be_focused()
    leave_by(page, "Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Timeout")

    # The drawer steps through its records, past the end of the page.
    keys(page, "ArrowDown", "Enter")
    expect(drawer).to_contain_text("Order 52 is late")
    expect(drawer.locator("#payload")).to_contain_text(MARKUP)
    expect(drawer.locator("img")).to_have_count(0)
    keys(page, "x", *"j" * 51, "x", "j", "k", "k")
    expect(drawer).to_contain_text("Order 2 is late")
    keys(page, "Escape")
    expect(page.locator("tr.current")).to_contain_text("Order 2 is late")
    expect(page.locator("#choice")).to_contain_text("2 ticked")

    # The ticked ones are discarded, after a look at the scope.
    leave_by(page, "d")
    expect(main).to_contain_text(re.compile("ORD-52.*ORD-1", re.S))
    page.keyboard.type("Cancelled by the customers")
    keys(page, "Tab")
    leave_by(page, "Enter")
    expect(main).to_contain_text("Discarded 2 dead letters")
    expect(page.locator("#choice")).to_contain_text("All 51 that match")

    # A search finds one, and a note on it leads back to the search.
    keys(page, "/")
    page.keyboard.type("order 17")
    leave_by(page, "Enter")
    keys(page, "j", "Enter")
    expect(drawer).to_contain_text("Order 17 is late")
    leave_by(page, "n")
    page.keyboard.type("The carrier is looking")
    keys(page, "Tab")
    leave_by(page, "Enter")
    expect(page.get_by_role("textbox", name="Search")).to_have_value("order 17")
    keys(page, "j", "Enter")
    expect(drawer).to_contain_text("The carrier is looking")


def test_the_drawer_has_its_records_address_and_is_one_step_of_history(page, product, name):
    drawer = page.get_by_role("dialog", name="Dead letter")
    listed = f"{product.url}/dead-letters/?consumer={name}&by=record&error_class=Timeout"
    sign_in(page, product, "on-call")
    page.goto(listed)
    keys(page, "j", "Enter", "j")
    expect(drawer).to_contain_text("Order 51 is late")
    expect(page).to_have_url(re.compile(r"/dead-letters/\d+/$"))
    page.go_back()
    expect(drawer).to_be_hidden()
    expect(page).to_have_url(listed)
    page.go_forward()
    expect(drawer).to_contain_text("Order 51 is late")

    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text("Timeout")
    expect(page.get_by_role("main")).to_contain_text("Order 51 is late")
    page.evaluate("history.back()")
    expect(page.get_by_role("heading", level=1)).to_have_text("Dead letters")


@pytest.mark.parametrize(("scheme", "width"), [("light", 1360), ("dark", 390)])
def test_the_desk_is_accessible_and_fits_the_screen_with_long_names(
    page, product, name, scheme, width
):
    def check():
        found = Axe().run(page)
        assert not found.violations_count, f"{page.url}\n{found.generate_report()}"
        spills = "e => e.scrollWidth > e.clientWidth"
        assert not any(e.evaluate(spills) for e in page.locator("html, .desk, .drawer-body").all())

    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    sign_in(page, product, "on-call")
    for by in ("key", "cause"):
        page.goto(f"{product.url}/dead-letters/?error_class={LONG}&by={by}")
        check()
    assert page.get_by_role("navigation", name="Main").bounding_box()["height"] < 60
    keys(page, "j")
    leave_by(page, "Enter")
    check()
    keys(page, "j", "Enter")
    expect(page.locator("#drawer #payload")).to_be_visible()
    check()
