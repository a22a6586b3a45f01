import pytest

from consumers.lag.progress import advance, wants_head, with_head, with_retention
from consumers.lag.readings import Head, Reading
from consumers.models import Group


def reading(committed, end, start=0):
    return Reading(topic="orders", partition=0, start=start, committed=committed, end=end)


def watch(offsets, seconds, last=None, since=0):
    """`offsets` gives the commit and the end at a time."""
    for now in range(since, since + seconds, 2):
        last = advance(last, reading(*offsets(now)), now - 2, now)
    return last


def test_rates_follow_the_last_seconds_and_give_the_time_to_catch_up():
    last = watch(lambda t: (0, 100 * t), 100)
    assert (last.arriving, last.leaving, last.catch_up, last.still_for) == (100, 0, None, 96)
    last = watch(lambda t: (60 * (t - 98), 9800 + 10 * (t - 98)), 30, last, since=100)
    assert (last.arriving, last.leaving, last.still_for) == (10, 60, 0)
    assert last.catch_up == last.lag / 50


def test_records_in_flight_on_one_partition_do_not_hide_that_another_is_catching_up():
    group = Group(lag=1000)
    gaining, steady = watch(lambda t: (10 * t, 1000), 22), watch(lambda t: (t, t + 1), 22)
    group.readings = [gaining, steady]
    assert group.catch_up == 80
    group.readings.append(watch(lambda t: (0, 1), 22))
    assert group.catch_up is None


def test_one_look_gives_no_rate():
    last = watch(lambda t: (0, 5), 2)
    assert (last.arriving, last.leaving, last.catch_up) == (None, None, None)
    assert last.is_lower_bound


def test_an_idle_partitions_reading_stays_equal_and_one_record_is_no_flood():
    last = watch(lambda t: (5, 5), 60)
    assert watch(lambda t: (5, 5), 2, last, since=60) == last
    assert watch(lambda t: (5, 6), 2, last, since=60).arriving < 0.1


@pytest.mark.parametrize("after", [(0, 500), (None, 3)], ids=["reset", "topic-made-again"])
def test_history_is_dropped_when_offsets_go_back(after):
    last = watch(lambda t: after, 2, watch(lambda t: (100, 500), 100), since=100)
    assert (last.waited, last.still_for, last.leaving) == (0, 0, None)


def test_a_consumer_that_keeps_up_costs_no_fetch():
    last = watch(lambda t: (10 * t, 10 * t + 5), 20)
    assert last.lag
    assert not wants_head(last)


def test_a_marker_that_retention_deletes_is_no_loss():
    last = with_head(watch(lambda t: (3, 4), 2), Head(3, 4, None, is_record=False), 0)
    assert advance(last, reading(3, 4, start=4), 0, 2).lost == 0


def test_a_stamp_from_the_future_does_not_make_a_record_younger():
    last = with_head(watch(lambda t: (0, 4), 102), Head(0, 0, 10**9), 100)
    assert last.waited == 100
    assert with_retention(last, 160, 100).retention_left == 60
