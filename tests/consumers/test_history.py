from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from consumers import tasks, timeline
from consumers.lag.readings import Reading
from consumers.models import Activity, Instance, LagSample, Rebalance, Rollup
from consumers.telemetry.history import totals
from consumers.telemetry.points import moment
from tests.controlplane.world import STARTED, errors
from towpath.wire.report import BUCKETS, Counter, Event, Histogram


def calls(bound, count):
    return [count * (upper == bound) for upper in (*BUCKETS, None)]


def did(consumer, at, records, instance=1, seconds=5, bound=0.001):
    nothing = ("records_received", "retries", "dead_letters", "commits", "failed_commits")
    Activity.objects.create(
        **dict.fromkeys((*nothing, "rebalances"), 0),
        consumer=consumer,
        instance_id=instance,
        at=at,
        seconds=seconds,
        records_processed=records,
        handler_seconds=calls(bound, records),
        commit_seconds=calls(bound, 0),
    )


def lagged(consumer, at, *lags, waited=0):
    LagSample.objects.create(
        group=consumer.group, at=at, lags={"orders": lags}, lag=sum(lags), waited=waited
    )


def hours_ago(hours):
    """The start of an hour, which every step but the longest starts on."""
    return moment((int(timezone.now().timestamp()) // 3600 - hours) * 3600)


def charts(world, consumer, query=""):
    return world.api(world.viewer).get(f"/api/v1/consumers/{consumer}/charts/?{query}").json()


def known(values):
    return [value for value in values if value is not None]


@pytest.mark.parametrize(
    ("reports", "rate"),
    [
        ({1: (1, 6, 11, 16), 2: (4, 9, 14, 19)}, 20),
        ({1: (5, 10), 2: (15, 20)}, 10),
        ({1: (5, 10, 15, 20), 2: (15, 20)}, 15),
    ],
    ids=["out-of-step", "restarted", "scaled-up"],
)
def test_totals_give_the_consumers_rate_over_all_instances(
    world, django_assert_num_queries, reports, rate
):
    consumer, silent, since = world.approved(), world.approved(), hours_ago(1)
    for instance, times in reports.items():
        for second in times:
            did(consumer, since + timedelta(seconds=second), 50, instance)
    with django_assert_num_queries(1):
        [(pk, found)] = totals([consumer, silent], since).items()
    assert (pk, found.records_processed / found.seconds) == (consumer.pk, rate)


def test_totals_count_a_repeated_reports_time_and_errors_once(world):
    consumer = world.approved()
    for n in (1, 2, 2, 1):
        times = Histogram(name="handler_seconds", counts=calls(1.0, 2 * n), sum=1.5 * n)
        failures = Counter(name="downstream_errors", value=3 * n)
        world.report(consumer, n, histograms=[times], counters=[failures])
    found = totals([consumer], hours_ago(1))[consumer.pk]
    assert (found.handler_time, found.downstream_errors, sum(found.handler_seconds)) == (3, 6, 4)


def test_rolled_up_history_keeps_peaks_rates_and_true_percentiles(world):
    consumer, hour = world.approved(), hours_ago(50)
    for minute, lags, waited in [(1, (5, 0), 70), (2, (1, 90), 3), (31, (2, 2), 1)]:
        lagged(consumer, hour + timedelta(minutes=minute), *lags, waited=waited)
    did(consumer, hour + timedelta(minutes=1), 980, seconds=50)
    did(consumer, hour + timedelta(minutes=31), 20, seconds=50, bound=1.0)
    before = charts(world, consumer, "range=7d")

    tasks.prune()
    tasks.prune()

    assert (Rollup.objects.count(), LagSample.objects.count(), Activity.objects.count()) == (
        2,
        0,
        0,
    )
    after = charts(world, consumer, "range=7d")
    for shown in (before, after):
        assert known(shown["lag"]["partition 1"]) == [90]
        assert known(shown["lag_seconds"]["oldest record"]) == [70]
        assert known(shown["throughput"]["settled"]) == [10]
        assert known(shown["handler_latency"]["p99"]) == [750]
    until = (hour + timedelta(hours=1)).strftime("%Y-%m-%dT%H:%M:%SZ")
    zoomed = charts(world, consumer, f"range=1h&until={until}")
    assert known(zoomed["lag"]["partition 1"]) == [90, 2]


def test_a_long_range_joins_rollups_to_what_is_not_rolled_up_yet(world):
    consumer = world.approved()
    did(consumer, hours_ago(3), 50)
    did(consumer, timezone.now(), 100)
    tasks.prune()
    assert Rollup.objects.count() == 1
    assert known(charts(world, consumer, "range=24h")["throughput"]["settled"]) == [10, 20]


def test_a_sample_with_no_lag_stands_for_its_minute_and_no_longer(world):
    consumer, hour = world.approved(), hours_ago(1)
    world.observe(consumer, [])
    lagged(consumer, hour, 0)
    lagged(consumer, hour + timedelta(seconds=120), 0)
    lagged(consumer, hour + timedelta(seconds=140), 7)
    until = (hour + timedelta(minutes=15)).strftime("%Y-%m-%dT%H:%M:%SZ")
    lags = charts(world, consumer, f"until={until}")["lag"]["partition 0"]
    assert lags[:16] == [*[0] * 6, *[None] * 6, 0, 0, 7, None]


def test_history_is_bounded_in_time_and_under_a_crash_loop(world, monkeypatch):
    monkeypatch.setattr(tasks, "MAX_ROWS", 2)
    consumer = world.approved()
    did(consumer, hours_ago(31 * 24), 5)
    for name in "abcd":
        started = Event(number=0, at=STARTED, kind="started", summary=name)
        world.report(consumer, instance=name, events=[started])
    tasks.prune()
    assert not Rollup.objects.exists()
    assert {instance.name for instance in Instance.objects.all()} == {"c", "d"}
    assert sorted(event.kind for event in consumer.timeline.all()) == ["approved", *["started"] * 2]


def test_a_rebalance_counts_once_however_many_instances_saw_it(world):
    consumer = world.approved()
    for name, seconds in [("a", 0.5), ("b", 2.5), ("c", None)]:
        events = [
            Event(
                number=n,
                at=STARTED + timedelta(seconds=at),
                kind="assigned",
                summary="",
                seconds=seconds,
            )
            for n, at in enumerate((0, 90))
        ]
        world.report(consumer, 20, name, events=events)
    assert [round(row.reported_seconds, 1) for row in Rebalance.objects.all()] == [2.5, 2.5]


def test_charts_mark_rebalances_deploys_and_pauses(world):
    consumer = world.approved()
    joined = Event(number=0, at=STARTED, kind="assigned", summary="")
    for name, version in [("a", "1.0"), ("b", "1.1"), ("c", "1.1")]:
        world.report(consumer, instance=name, app_version=version, events=[joined])
    timeline.note(consumer, "pause", "Paused.")
    kinds = {mark["kind"] for mark in charts(world, consumer)["marks"]}
    assert kinds == {"deploy", "pause", "rebalance", "revision"}
    assert consumer.timeline.get(kind="deploy").summary == "Version 1.1 began to run."


@pytest.mark.parametrize("query", ["range=1y", "until=noon", "until=0001-01-01T00:00:00Z"])
def test_a_bad_period_is_named_and_the_page_still_opens(world, query):
    consumer = world.approved()
    refused = world.api(world.viewer).get(f"/api/v1/consumers/{consumer}/charts/?{query}")
    sentence = errors(refused)[query.partition("=")[0]]
    assert sentence in world.browser(world.viewer).get(f"/consumers/{consumer}/?{query}").text


def test_the_timeline_pages_by_time_and_misses_nothing(world):
    consumer = world.register()
    for n in range(40):
        consumer.timeline.create(at=hours_ago(n % 4), kind="note", summary=str(n))
    browser, seen, older = world.browser(world.viewer), [], ""
    while older is not None:
        context = browser.get(f"/consumers/{consumer}/?before={older}").context
        seen, older = seen + context["events"], context["older"]
    assert seen == sorted(consumer.timeline.all(), key=lambda e: (e.at, e.pk), reverse=True)


def test_200_partitions_are_a_heat_map_above_the_worst_and_cost_no_more_queries(world):
    consumer, browser = world.approved(), world.browser(world.viewer)

    def page(count, query=""):
        place = {"topic": "orders", "owner": "one", "start": 0, "committed": 0}
        world.observe(consumer, [Reading(partition=n, end=n, **place) for n in range(count)])
        with CaptureQueriesContext(connection) as queries:
            response = browser.get(f"/consumers/{consumer}/{query}")
        return response, len(queries)

    page(2)
    (few, queries), (many, more) = page(2), page(200)
    assert queries == more
    assert (few.text.count('class="shade-'), many.text.count('class="shade-')) == (0, 200)
    assert [row.partition for row in many.context["partitions"].rows[:2]] == [199, 198]
    assert len(page(200, "?partitions=all")[0].context["partitions"].rows) == 200
