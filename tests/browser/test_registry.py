"""Writing, reviewing and approving a definition, and what happens when reality departs from it."""

import re

from playwright.sync_api import expect

from tests.browser.test_whole_loop import become, follow, press, sign_in
from tests.support import unique, until


def open_form(page, product):
    sign_in(page, product, "owner")
    follow(page, "Register a consumer")
    page.get_by_label("Cluster", exact=True).select_option(product.cluster)
    page.get_by_label("Team", exact=True).select_option(product.team)


def field(page, label):
    return page.get_by_label(label, exact=True)


def test_a_blocked_design_is_fixed_approved_and_then_drifts(page, product, service):
    main, owner = page.get_by_role("main"), product.client("owner")
    until(lambda: service.topic in owner.get(f"clusters/{product.cluster}/")["topics"])
    open_form(page, product)
    field(page, "Name").fill(service.name)
    field(page, "Topics").fill(service.topic[:-1])
    page.get_by_role("button", name=service.topic).click()
    field(page, "Group id").fill(service.name)
    field(page, "Handler p99 (ms)").fill("1")
    field(page, "Effect").select_option("external")
    blocking = page.locator("#review .finding.bad")
    expect(blocking).to_contain_text("no idempotency")
    press(page, "Submit for review")

    become(page, "reviewer")
    expect(page.get_by_role("button", name="Approve")).to_be_disabled()
    field(page, "Comment").fill("A retry would invoice twice")
    press(page, "Send back")

    become(page, "owner")
    follow(page, "Edit “Idempotency”")
    expect(field(page, "Idempotency")).to_be_focused()
    field(page, "Idempotency").select_option("natural")
    expect(blocking).to_have_count(0)
    press(page, "Submit for review")
    expect(page.locator("#changes .risky")).to_contain_text("idempotency.strategy")
    become(page, "reviewer")
    press(page, "Approve")

    service.start(owner.post(f"consumers/{service.name}/tokens/")["token"])
    service.send_slow(count=120, seconds=0.03)
    follow(page, "Overview")
    expect(main).to_contain_text(re.compile("drift", re.IGNORECASE), timeout=90_000)
    follow(page, "Design review")
    expect(page.locator("#review .finding", has_text="drift")).to_contain_text("p99")


def test_the_review_follows_typing_without_taking_the_focus(page, product):
    open_form(page, product)
    expect(field(page, "Client")).to_be_hidden()
    field(page, "Mode").select_option("observed")
    field(page, "Client").select_option("spring")
    expect(field(page, "Attempts")).to_have_attribute("placeholder", "10")

    question = page.locator("#questions .finding").first
    question.get_by_role("textbox").focus()
    page.keyboard.type("No")
    expect(question).to_contain_text("Warning")
    page.keyboard.type("thing to fear")
    expect(question).to_contain_text("Passed")
    expect(question.get_by_role("textbox")).to_have_value("Nothing to fear")

    first_offset = page.locator("[data-path=autoOffsetReset]")
    expect(first_offset).to_have_class("is-assumed")
    page.locator("#assumptions").get_by_label("First offset").check()
    expect(first_offset).not_to_have_class("is-assumed")

    name = unique("observer")
    for label in ("Name", "Topics", "Group id"):
        field(page, label).fill(name)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    saved = product.client("owner").get(f"consumers/{name}/")["definition"]
    assert list(saved["answers"].values()) == ["Nothing to fear"]
    assert (saved["autoOffsetReset"], "autoOffsetReset" in saved["assumed"]) == ("latest", False)


def test_an_uploaded_file_fills_the_form(page, product, tmp_path):
    file = tmp_path / "consumer.properties"
    file.write_text("group.id=ledger\nmax.poll.records=7\nssl.key.password=hunter2\n")
    open_form(page, product)
    page.get_by_text("Start from a file").click()
    field(page, "Or upload it").set_input_files(file)
    press(page, "Fill the form")
    expect(field(page, "Group id")).to_have_value("ledger")
    expect(page.locator("#review .finding.bad")).to_contain_text("Auto commit is on")
    assert "hunter2" not in page.content()
