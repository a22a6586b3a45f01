"""Resets and backfills, on real servers and real `towpath run` processes."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.browser.test_pausing import approved, owners, send
from tests.browser.test_whole_loop import become, follow, press, sign_in
from tests.support import until

ORDERS = [(f"o{partition}-{n}", partition) for partition in (0, 1) for n in range(4)]


@pytest.fixture
def instances(product, service, kafka):
    """Two of them, which have handled four orders on each partition."""
    token = approved(product, service, kafka)
    running = [service.start(token), service.start(token)]
    for order, partition in ORDERS:
        send(kafka, service, order, partition)
    until(lambda: owners(kafka, service) == 2 and offsets(kafka, service) == [4, 4], 90)
    service.forget()
    return running


def offsets(kafka, service):
    committed = kafka.committed(service.name)
    return [committed.get((service.topic, partition)) for partition in (0, 1)]


def members(kafka, service):
    group = kafka.admin.describe_consumer_groups([service.name])[service.name].result()
    return {member.member_id for member in group.members}


def handled(service):
    return [order for order, _ in ORDERS if service.has_handled(order)]


def ask_and_approve(page):
    page.get_by_label("Reason").fill("Tax was wrong for an hour")
    press(page, "Ask for approval")
    expect(page.get_by_role("button", name="Approve")).to_be_disabled()
    address = page.url
    become(page, "reviewer")
    page.goto(address)
    press(page, "Approve")
    become(page, "on-call")
    page.goto(address)


def test_instances_step_out_for_a_reset_and_its_undoing_and_come_back(
    page, product, service, kafka, instances
):
    on_call, progress = product.client("on-call"), page.locator("#progress")
    pause = on_call.post(
        "pauses/",
        consumer=service.name,
        reason="Junk is coming",
        resume_plan="Skip it",
        deadline=(datetime.now(UTC) + timedelta(minutes=9)).isoformat(),
    )
    until(lambda: on_call.get(f"pauses/{pause['id']}/")["effect"]["state"] == "in-effect", 60)
    send(kafka, service, "junk", 0)
    before = members(kafka, service)

    sign_in(page, product, "on-call")
    page.goto(f"{product.url}/consumers/{service.name}/")
    follow(page, "Reset offsets")
    page.get_by_label("Move to").select_option("latest")
    expect(page.get_by_label("Shift")).to_be_hidden()
    press(page, "Preview")
    expect(page.get_by_role("main")).to_contain_text("Skipping loses 1 record")
    ask_and_approve(page)
    expect(progress).to_contain_text("0 records to repeat, 1 skipped")
    until(lambda: len(members(kafka, service) - before) == 2, 60)
    on_call.post(f"pauses/{pause['id']}/resume/")
    send(kafka, service, "later", 0)
    until(lambda: service.has_handled("later"), 60)
    assert not service.has_handled("junk")

    follow(page, "Undo")
    ask_and_approve(page)
    expect(progress).to_contain_text("2 records to repeat")
    until(lambda: service.has_handled("junk") and offsets(kafka, service) == [6, 4], 60)
    assert handled(service) == []
    assert all(instance.running for instance in instances)
    assert on_call.get("alerts/", consumer=service.name)["results"] == []


def test_a_backfill_reads_its_range_and_leaves_the_live_group_alone(
    page, product, service, kafka, instances
):
    before, progress = members(kafka, service), page.locator("#progress")
    sign_in(page, product, "on-call")
    page.goto(f"{product.url}/consumers/{service.name}/")
    follow(page, "Backfill")
    page.get_by_label("Or from offset").fill("1")
    page.get_by_label("To offset").fill("2")
    press(page, "Preview")
    ask_and_approve(page)
    expect(progress).to_contain_text("It reached the end of its range.")
    expect(progress).to_contain_text("Applied 4")
    assert handled(service) == ["o0-1", "o0-2", "o1-1", "o1-2"]
    assert (members(kafka, service), offsets(kafka, service)) == (before, [4, 4])

    on_call = product.client("on-call")
    [backfill] = on_call.each("backfills/", consumer=service.name)

    def groups():
        return [group.group_id for group in kafka.admin.list_consumer_groups().result().valid]

    until(lambda: backfill["group"] not in groups(), 60)
    assert not list(on_call.each("groups/", search=backfill["group"]))
