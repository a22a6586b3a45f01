from datetime import timedelta

from django.utils import timezone

from consumers.conditions import CHECKS, Look
from consumers.lag.models import Rebalance
from consumers.lag.readings import Reading
from consumers.lag.rebalances import recent_counts
from consumers.registry.filters import CONSUMERS
from consumers.reprocessing.models import Reset
from consumers.status import status_of, with_readings
from consumers.telemetry.charts import charts_of
from consumers.telemetry.periods import Period


def seen(site, committed, owner=None, start=0, still_for=0):
    """The state and the alerts, with an hour-old record waiting."""
    common = {"start": start, "end": 10, "marks": ((0, 10), (3600, 10)), "still_for": still_for}
    reading = Reading(topic=site.topic, partition=0, owner=owner, committed=committed, **common)
    site.world.observe(site.consumer, [reading])
    consumer = with_readings(CONSUMERS).get(pk=site.consumer.pk)
    look = Look(consumer, timezone.now(), None, None)
    alerts = {kind for kind, check in CHECKS.items() if any(f.summary for f in check(look))}
    return status_of(consumer).state, alerts


def test_a_reset_raises_no_alarm_and_hides_none_for_long(managed):
    assert seen(managed, 6) == ("down", {"no-members", "lag-age"})
    reset = managed.approved("reset", to="earliest")
    assert seen(managed, 6) == ("resetting", set())
    managed.run(reset)
    assert seen(managed, 0) == ("resetting", set())
    assert seen(managed, 2, "one") == ("resetting", set())
    assert seen(managed, 2, "one", still_for=900)[1] == {"no-progress"}
    assert seen(managed, 6, "one") == ("behind", {"lag-age"})
    assert "reset" in {mark.kind for mark in charts_of(managed.consumer, Period()).marks}
    Reset.objects.update(ended_at=timezone.now() - timedelta(minutes=6))
    assert seen(managed, 0) == ("down", {"no-members"})


def test_records_lost_to_retention_lead_to_the_reset_that_gets_past_them(observed):
    observed.delete_before(8)
    seen(observed, 6, "one", start=8)
    browser, name = observed.world.browser(observed.world.on_call), observed.consumer.name
    address = f"/consumers/{name}/reset/?to=earliest&topic={observed.topic}&partitions=0"
    assert address.replace("&", "&amp;") in browser.get(f"/consumers/{name}/").text
    assert "Retention deleted 2 records unread" in browser.get(address).text


def test_stepping_out_and_back_is_no_rebalance_storm(managed):
    reset, group = managed.run(managed.approved("reset", to="earliest")), managed.consumer.group
    for seconds in (-60, 0, 10, 60):
        Rebalance.objects.create(group=group, began_at=reset.ended_at + timedelta(seconds=seconds))
    assert recent_counts([group]) == {group.pk: 2}
