"""Pausing and unsticking, on real servers and real `towpath run` processes."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.browser.test_whole_loop import follow, press, sign_in
from tests.support import until
from towpath.names import CONTROL_TOPIC

FILE_CLOCK_TICK = timedelta(milliseconds=20)


def approved(product, service, kafka, **settings):
    """Gives the consumer's token, once its revision is published."""
    owner = product.client("owner")
    definition = {
        "name": service.name,
        "cluster": product.cluster,
        "topics": [service.topic],
        "groupId": service.name,
        "owner": {"team": product.team},
        "heartbeatIntervalMs": 500,
        **settings,
    }
    approval = owner.post("consumers/", definition=definition)["approval"]
    product.client("reviewer").post(
        f"approvals/{approval['id']}/approve/", digest=approval["digest"]
    )
    until(lambda: service.name.encode() in published(kafka), 60)
    return owner.post(f"consumers/{service.name}/tokens/")["token"]


def published(kafka):
    exists = CONTROL_TOPIC in kafka.admin.list_topics(timeout=10).topics
    return [message.key() for message in kafka.read(CONTROL_TOPIC)] if exists else []


def send(kafka, service, order, partition):
    value = f'{{"order": "{order}", "amount": 1}}'
    kafka.produce(service.topic, [{"value": value, "partition": partition}])


def owners(kafka, service):
    group = kafka.admin.describe_consumer_groups([service.name])[service.name].result()
    return sum(bool(member.assignment.topic_partitions) for member in group.members)


@contextmanager
def down(product):
    parts = product.parts
    for process in parts.processes.values():
        process.ask_to_stop()
    for process in parts.processes.values():
        process.reap()
    try:
        yield
    finally:
        parts.start()


def test_no_silent_pause_it_holds_through_rebalance_restart_and_outage_or_ends_on_time(
    product, service, kafka
):
    on_call, token = product.client("on-call"), approved(product, service, kafka)
    instances = [service.start(token)]
    until(lambda: on_call.get(f"consumers/{service.name}/")["lag"] == 0, 60)

    def pause(partition, seconds, **terms):
        deadline = datetime.now(UTC) + timedelta(seconds=seconds)
        terms |= {"topic": service.topic, "partitions": [partition], "resume_plan": "Later"}
        made = on_call.post(
            "pauses/", consumer=service.name, reason="Test", deadline=deadline.isoformat(), **terms
        )
        return f"pauses/{made['id']}/", deadline

    def is_in_effect(path, on=None):
        effect = on_call.get(path)["effect"]
        return effect["state"] == "in-effect" and on in (None, effect["instances"])

    def the_other_partition_flows(order):
        send(kafka, service, order, 1)
        until(lambda: service.has_handled(order), 60)
        assert not service.has_handled("held")

    held, _ = pause(0, 900)
    until(lambda: is_in_effect(held), 60)
    send(kafka, service, "held", 0)
    the_other_partition_flows("beside")

    instances.append(service.start(token))
    until(lambda: owners(kafka, service) == 2, 60)
    until(lambda: is_in_effect(held), 60)
    the_other_partition_flows("after-a-rebalance")

    lapsing, deadline = pause(1, 25, resumes_itself=True)
    until(lambda: is_in_effect(lapsing))
    send(kafka, service, "timed", 1)
    with down(product):
        for instance in instances:
            instance.stop()
        service.start(token)
        until(lambda: service.has_handled("timed"), 90)
        assert service.handled_at("timed") >= deadline - FILE_CLOCK_TICK
        the_other_partition_flows("in-an-outage")

    assert until(lambda: on_call.get(lapsing)["ended_at"], 60) == on_call.get(lapsing)["deadline"]
    until(lambda: is_in_effect(held, on=1), 60)
    assert not service.has_handled("held")
    on_call.post(f"{held}resume/")
    until(lambda: service.has_handled("held"))
    until(lambda: on_call.get(held)["effect"]["state"] == "ended")


def test_on_call_skips_a_record_that_hangs_then_pauses_and_extends(page, product, service, kafka):
    main = page.get_by_role("main")
    service.start(
        approved(product, service, kafka, limits={"stuckAfterSeconds": 1}, mask=["amount"])
    )
    service.send_slow(1, 3600)
    sign_in(page, product, "on-call")
    page.goto(f"{product.url}/consumers/{service.name}/")
    expect(main).to_contain_text("A handler has been running", timeout=60_000)
    follow(page, "Skip")
    expect(page.locator("#payload")).to_contain_text('"amount": "[masked]"')
    page.get_by_label("Reason").fill("It waits for a host that is gone")
    press(page, "Skip record")
    on_call = product.client("on-call")
    [letter] = until(lambda: list(on_call.each("dead-letters/", consumer=service.name)))
    assert letter["reason"] == "stuck"

    follow(page, "Pause")
    page.get_by_label("Topic").select_option(service.topic)
    page.get_by_label("Partitions").fill("1")
    expect(page.locator("#preview")).to_contain_text(f"partition 1 of {service.topic}")
    page.get_by_label("Reason").fill("Shard 1 is migrating")
    page.get_by_label("Resume plan").fill("When it has been checked")
    press(page, "Pause")
    expect(main).to_contain_text("In effect on 1 of 1 instance")
    follow(page, "Extend")
    page.get_by_label("Reason").fill("The index is still building")
    press(page, "Extend pause")
    expect(main).to_contain_text("The index is still building")
    press(page, "Resume")
    expect(main).to_contain_text("holds nothing now")
