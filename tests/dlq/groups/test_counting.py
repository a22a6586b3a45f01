from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from random import Random
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from django.db import connection, transaction
from django.utils import timezone

from consumers.models import Consumer
from dlq import states
from dlq.groups import counts
from dlq.groups.assigning import assign
from dlq.groups.summaries import breakdown, summaries
from dlq.models import DeadLetter, FailureGroup, Tally
from dlq.records import Record
from tests.controlplane.world import World
from tests.dlq.letters import stamp, store, store_all

State = DeadLetter.State
MESSAGES = ["No stock", "No price", "No room"]


def failure(key=b"a", message="No stock", event_type="placed", hours_ago=0):
    at = timezone.now() - timedelta(hours=hours_ago)
    headers = stamp(error_message=message, event_type=event_type)
    return Record(key, b"{}", headers, timestamp=int(at.timestamp() * 1000))


def purge(letters):
    letters.update(
        purged_at=timezone.now(), sealed_record=None, sealed_glance=None, key_hash=None, terms=None
    )


def churn(consumer, seed):
    random = Random(seed)
    for _ in range(25):
        keys = random.choices([None, b"a", b"b", b"c", b"d"], k=4)
        store_all(
            consumer,
            [
                failure(k, random.choice(MESSAGES), random.choice("xy"), random.randrange(9))
                for k in keys
            ],
        )
        with transaction.atomic():
            consumer.locked()
            kept = list(DeadLetter.objects.filter(purged_at=None))
            some = random.sample(kept, 3)
            rows = DeadLetter.objects.filter(pk__in=[letter.pk for letter in some])
            states.move(consumer, rows, State.OPEN, random.choice(list(State)))
            masked = SimpleNamespace(error_message=random.choice(MESSAGES), trace="")
            assign(consumer, [(letter, masked) for letter in random.sample(kept, 3)])
            purge(rows.filter(state=State.RESOLVED))
    connection.close()


@pytest.mark.django_db(transaction=True)
def test_counts_stay_true_while_threads_store_move_regroup_and_purge():
    consumer = World().approved()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(churn, [consumer] * 3, range(3)))

    by_state = Counter(DeadLetter.objects.values_list("state", flat=True))
    assert counts.by_state([consumer]) == by_state
    assert Consumer.objects.get().open_dead_letters == by_state["open"]
    for group in FailureGroup.objects.all():
        letters = list(DeadLetter.objects.filter(group=group))
        summary, times = summaries([group])[group.pk], [letter.failed_at for letter in letters]
        assert group.total == len(letters) == sum(summary.trend)
        assert group.open == sum(letter.state == State.OPEN for letter in letters)
        assert group.keys == len({letter.key_hash for letter in letters} - {None})
        assert (group.first_seen, group.last_seen) == (min(times), max(times))
        assert dict(summary.event_types) == Counter(letter.event_type for letter in letters)
    assert not Tally.objects.filter(letters__lte=0).exists()


def test_a_group_is_new_then_dealt_with_then_back(world):
    def standing():
        [summary] = summaries(FailureGroup.objects.all()).values()
        return summary.is_new, summary.came_back

    consumer, letters = world.approved(), DeadLetter.objects.all()
    store(consumer)
    states.move(consumer, letters, State.OPEN, State.IN_REPLAY)
    store(consumer)
    assert standing() == (True, False)
    states.move(consumer, letters, State.IN_REPLAY, State.RESOLVED)
    assert states.move(consumer, letters, State.OPEN, State.DISCARDED) == 1
    assert standing() == (False, False)
    assert not letters.filter(closed_at=None)
    store(consumer)
    assert standing() == (False, True)
    states.move(consumer, letters, State.DISCARDED, State.OPEN)
    assert letters.filter(closed_at=None).count() == 2


def test_a_message_goes_with_the_last_payload_and_returns_with_the_next(world):
    consumer = world.approved()
    store(consumer, message="No depot in Leeds")
    purge(DeadLetter.objects.all())
    assert FailureGroup.objects.values_list("message", "total", "keys").get() == ("", 1, 0)
    assert store(consumer, message="No depot in Leeds").group.message == "No depot in Leeds"


def test_a_page_of_groups_is_summarised_in_two_queries(world, django_assert_num_queries):
    now = timezone.now()
    old = [failure(hours_ago=hours) for hours in (2, 2, 30)]
    store_all(world.approved(), [*old, failure(b"b", event_type="paid"), failure(message="Other")])
    groups = list(FailureGroup.objects.order_by("pk"))
    with django_assert_num_queries(2):
        summary = summaries(groups, now)[groups[0].pk]
    assert summary.trend == [0] * 21 + [2, 0, 1]
    assert (summary.event_types, summary.keys) == ([("placed", 3), ("paid", 1)], 2)
    assert not summary.is_new


def test_a_long_list_is_counted_and_broken_down_only_up_to_a_cap(world):
    store_all(world.approved(), [failure(key) for key in (b"c", b"a", b"b", b"b")])
    letters = DeadLetter.objects.all()
    assert (str(counts.capped(letters)), breakdown(letters, "partition").is_sample) == ("4", False)
    assert breakdown(letters.none(), "event_type").slices == []
    with patch("dlq.groups.counts.CAP", 3), patch("dlq.groups.summaries.CAP", 3):
        slices, is_sample = breakdown(letters, "key")
        assert (str(counts.capped(letters)), is_sample) == ("3+", True)
    assert [(each.letter.glance.key, each.letters) for each in slices] == [("b", 2), ("a", 1)]
