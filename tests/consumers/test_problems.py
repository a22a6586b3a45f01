"""What instances report as holding them back, and the skip that gets past a stop."""

from datetime import timedelta

import pytest
from django.utils import timezone

from consumers.control import record_of
from consumers.models import Consumer, Instance
from consumers.skips.services import end_passed_skips
from controlplane.audit.models import AuditEvent
from tests.consumers.test_lag import reading
from tests.controlplane.world import STARTED
from towpath.wire.control import Skip
from towpath.wire.report import PartitionState, Problem

PLACE = {"topic": "orders", "partition": 0, "offset": 5}
OWNED = [PartitionState(topic="orders", partition=0)]


def problem(kind, **place):
    return Problem(kind=kind, summary=f"It is <{kind}>.", since=STARTED, **place)


def running(world, *problems, owner="one"):
    consumer = world.approved()
    world.observe(consumer, [reading(owner=owner, committed=5, end=9)])
    world.report(consumer, problems=list(problems))
    return consumer


def shown(world, consumer):
    return world.api(world.viewer).get(f"/api/v1/consumers/{consumer}/").json()


def skip(world, consumer, user=None, **changes):
    body = {"consumer": consumer.name, "reason": "A test order", **PLACE, **changes}
    return world.api(user or world.on_call).post("/api/v1/skips/", body)


@pytest.mark.parametrize(
    ("kind", "owner", "state"),
    [
        *((kind, "one", "held") for kind in ("stuck", "outage", "unwritable", "out-of-range")),
        ("stopped", "one", "held"),
        ("kafka", None, "held"),
        ("revision", None, "held"),
        ("revision", "one", "outdated"),
    ],
)
def test_a_problem_sets_the_status_and_shows_on_both_pages(world, kind, owner, state):
    world.approved(name="a-quiet-one")
    consumer = running(world, problem(kind), owner=owner)
    status = shown(world, consumer)["status"]
    assert (status["state"], status["sentence"]) == (state, f"It is <{kind}>.")
    for url in ("/", consumer.get_absolute_url()):
        assert world.browser(world.viewer).get(url).text.count(f"It is &lt;{kind}&gt;.") == 1


def test_problems_are_merged_and_ranked_and_go_when_their_instance_falls_silent(world):
    consumer = running(world, problem("outage"))
    world.report(consumer, 1, "two", problems=[problem("outage"), problem("stopped", **PLACE)])
    answer = shown(world, consumer)
    listed = [(found["kind"], sorted(found["instances"])) for found in answer["problems"]]
    assert listed == [("stopped", ["two"]), ("outage", ["one", "two"])]
    assert answer["status"]["sentence"] == "It is <stopped>. And 1 more problem."

    Instance.objects.update(reported_at=timezone.now() - timedelta(hours=1))
    assert shown(world, consumer)["problems"] == []


def test_a_skip_is_published_until_the_commit_has_passed_it_and_is_on_the_record(world):
    consumer = running(world, problem("stopped", **PLACE))
    assert skip(world, consumer).status_code == 201
    world.report(consumer, 2, control_version=2, partitions=OWNED)
    for committed, skips, version in [(5, (Skip(**PLACE),), 2), (6, (), 3), (7, (), 3)]:
        world.observe(consumer, [reading(owner="one", committed=committed, end=9)])
        end_passed_skips(world.cluster)
        record = record_of(Consumer.objects.get())
        assert (record.skips, record.version) == (skips, version)
    events = AuditEvent.objects.filter(subject_kind="skip").order_by("position")
    assert list(events.values_list("actor", "action", "reason")) == [
        ("on-call", "skip.asked", "A test order"),
        ("", "skip.passed", ""),
    ]


def parked(world):
    ordering = {"key": "order_id", "sequenceField": "number"}
    consumer = world.approved(ordering=ordering)
    world.observe(consumer, [reading(owner="one", committed=9, end=9)])
    gauges = {"parked_keys": 30, "parked_records": 70}
    world.report(consumer, problems=[problem("gap", **PLACE)], partitions=OWNED, gauges=gauges)
    return consumer


def test_parked_keys_are_counted_over_instances_and_the_page_leads_to_skipping_a_gap(world):
    consumer = parked(world)
    world.report(consumer, 1, "two", gauges={"parked_keys": 1, "parked_records": 2})
    sentence = "31 keys parked behind a missing event, with 72 records waiting."
    status = shown(world, consumer)["status"]
    assert (status["state"], status["sentence"]) == ("parked", sentence)
    on_call, url = world.browser(world.on_call), f"/consumers/{consumer}/skip/orders/0/5/"
    assert sentence in on_call.get("/").text
    assert url in on_call.get(consumer.get_absolute_url()).text
    form = on_call.get(url).text
    assert ("Skip gap" in form, "cannot be undone" in form, "once more" in form) == (1, 1, 0)
    on_call.post(url, {"reason": "It was never sent"})
    assert record_of(Consumer.objects.get()).skips == (Skip(**PLACE),)


def test_a_gaps_skip_outlasts_the_commit_until_its_owner_has_seen_it_and_the_gap_is_gone(world):
    consumer = parked(world)
    assert skip(world, consumer).status_code == 201
    seen = {"control_version": 2, "partitions": OWNED}
    reports = [
        seen | {"problems": [problem("gap", **PLACE)]},
        seen | {"control_version": 1},
        seen | {"partitions": []},
        seen | {"state": "stopped"},
        seen,
    ]
    for sequence, report in enumerate(reports, 2):
        world.report(consumer, sequence, **report)
        end_passed_skips(world.cluster)
        assert bool(consumer.skips.get().passed_at) == (report is seen)


def test_the_page_leads_from_a_stop_to_its_skip_and_says_who_may_not(world):
    consumer = running(world, problem("stopped", **PLACE))
    page, url = consumer.get_absolute_url(), f"/consumers/{consumer}/skip/orders/0/5/"
    viewer, on_call = world.browser(world.viewer), world.browser(world.on_call)
    assert url not in viewer.get(page).text
    assert "you need the operate role" in viewer.post(url, {"reason": "Mine"}).text
    assert url in on_call.get(page).text
    assert "on-call has asked to skip" in on_call.post(url, {"reason": "Junk"}, follow=True).text
    assert consumer.skips.get().reason == "Junk"


def test_only_an_operator_skips_only_a_blocking_record_once_and_with_a_reason(world):
    consumer = running(
        world, problem("stopped", **PLACE), problem("unwritable", **PLACE | {"offset": 8})
    )
    for user in (world.viewer, world.outsider, world.auditor):
        assert skip(world, consumer, user).status_code == 403
    for offset in (6, 8, 10**30):
        assert skip(world, consumer, offset=offset).status_code == 409
    assert skip(world, consumer, reason=" ").status_code == 400
    assert [skip(world, consumer).status_code for _ in range(2)] == [201, 409]


def test_a_record_whose_last_try_hangs_can_be_skipped_again_without_a_try(world):
    consumer = running(world, problem("retrying", **PLACE))
    assert skip(world, consumer).status_code == 201
    assert record_of(Consumer.objects.get()).skips == (Skip(**PLACE),)
    world.report(consumer, 2, problems=[problem("retrying", **PLACE), problem("stuck", **PLACE)])
    page = world.browser(world.on_call).get(f"/consumers/{consumer}/skip/orders/0/5/").text
    assert "The call that hangs cannot be stopped." in page
    assert [skip(world, consumer).status_code for _ in range(2)] == [201, 409]
    assert record_of(Consumer.objects.get()).skips == (Skip(**PLACE, hangs=True),)
