from datetime import timedelta

import pytest
from django.utils import timezone

from consumers.models import Activity
from consumers.tasks import prune
from consumers.telemetry.charts import charts_of
from consumers.telemetry.histograms import quantile
from consumers.telemetry.periods import Period
from tests.controlplane.world import STARTED, errors
from towpath.wire.report import BUCKETS, PATH, Counter, Event


def processed(value):
    return [Counter(name="records_processed", labels={"outcome": "applied"}, value=value)]


def test_a_repeated_late_or_restarted_report_counts_once(world):
    consumer = world.approved()
    for instance, sequence, total in [("a", 1, 10), ("a", 3, 30), ("a", 3, 30), ("a", 2, 20)]:
        response = world.report(consumer, sequence, instance, counters=processed(total))
        assert response.status_code == 204
    world.report(consumer, 1, "restarted", counters=processed(5))
    assert [row.records_processed for row in Activity.objects.order_by("pk")] == [10, 20, 5]


def test_an_event_that_is_sent_again_is_noted_once(world):
    consumer = world.approved()
    events = [Event(number=n, at=STARTED, kind="assigned", summary=f"Got {n}") for n in range(2)]
    world.report(consumer, 1, events=events[:1])
    world.report(consumer, 2, events=events)
    assert consumer.timeline.filter(kind="assigned").count() == 2


def test_a_token_reports_only_for_its_own_consumer(world):
    consumer = world.approved()
    for client in (world.reporter(world.approved()), world.api(world.admin)):
        assert world.report(consumer, client=client).status_code == 403


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"{", "truncated"),
        (b'{"consumer": 1}', "$.consumer"),
        (b'{"consumer": "\xff"}', "cannot be read"),
        (b" " * 3_000_000, "up to"),
    ],
    ids=["cut", "mistyped", "not-utf-8", "huge"],
)
def test_a_bad_report_is_refused_with_its_fault(world, body, message):
    response = world.reporter(world.approved()).post(PATH, body, content_type="application/json")
    assert response.status_code == (413 if message == "up to" else 400)
    assert message in errors(response)[None]


def test_throughput_sums_instances_and_is_unknown_where_none_reported(world):
    consumer = world.approved()
    world.report(consumer, 1, "a", counters=processed(50))
    world.report(consumer, 1, "b", counters=processed(25))
    Activity.objects.update(at=timezone.now())
    assert set(charts_of(consumer, Period()).throughput["settled"]) == {None, 15}


def test_a_quantile_comes_from_merged_histograms():
    def histogram(bound, count):
        return [count * (upper == bound) for upper in (*BUCKETS, None)]

    merged = [histogram(0.001, 98), histogram(1.0, 2)]
    assert 0.0005 < quantile(merged, 0.5) <= 0.001
    assert quantile(merged, 0.99) == 0.75
    assert quantile([histogram(0.001, 0)], 0.5) is None


def test_old_readings_are_pruned(world):
    consumer = world.approved()
    world.report(consumer, 1)
    Activity.objects.update(at=timezone.now() - timedelta(days=2))
    world.report(consumer, 2)
    prune()
    assert Activity.objects.count() == 1
