"""What became of replayed records: sent is not succeeded. Whoever calls a function here that
writes holds the consumer's lock, and has read the replay under it."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from django.db import connection
from django.db.models import Q, QuerySet
from django.utils import timezone

from consumers.models import Consumer
from dlq import states
from dlq.models import DeadLetter, Replay, ReplayItem
from dlq.replay.arrays import any_of
from towpath.wire.report import Report

Outcome = ReplayItem.Outcome
_Letter = DeadLetter.State

SUCCESSES = (Outcome.APPLIED, Outcome.DUPLICATE, Outcome.NO_FAILURE_SEEN)
LEFT_OUT = (Outcome.REFUSED, Outcome.HELD_BACK)
STRIKES = 3
"""A replay halts at this many failures."""
SUCCESSES_A_STRIKE = 100
"""So many successes make up for one failure."""

# After any other outcome the effect has not happened, or may not have, so someone must decide.
_LEADS_TO = dict.fromkeys(SUCCESSES, _Letter.RESOLVED) | {
    Outcome.FAILED: _Letter.FAILED_AGAIN,
    Outcome.PARKED: _Letter.IN_REPLAY,
}
_PROVISIONAL = ("", Outcome.PARKED, Outcome.UNCONFIRMED)
_REPLACES = {
    Outcome.FAILED: (*_PROVISIONAL, Outcome.NO_FAILURE_SEEN),
    Outcome.PARKED: ("", Outcome.UNCONFIRMED),
    Outcome.UNCONFIRMED: ("", Outcome.PARKED),
}

_SETTLE = """
    WITH chosen (id, was_live, was, letter) AS ({items}),
    settled AS (
        UPDATE dlq_replayitem AS item SET outcome = %s, is_live = was_live AND %s
        FROM chosen WHERE item.id = chosen.id
    )
    SELECT was, was_live, array_agg(letter) FROM chosen GROUP BY 1, 2
"""


def settle(replay: Replay, items: QuerySet[ReplayItem], outcome: Outcome) -> int:
    """Gives the outcome to those items whose own is not final, and says how many."""
    state = _LEADS_TO.get(outcome, _Letter.OPEN)
    chosen = items.filter(outcome__in=_REPLACES.get(outcome, _PROVISIONAL))
    rows = chosen.values_list("pk", "is_live", "outcome", "dead_letter")
    query, parameters = rows.query.sql_with_params()
    with connection.cursor() as cursor:
        changes = [*parameters, outcome.value, state == _Letter.IN_REPLAY]
        cursor.execute(_SETTLE.format(items=query), changes)
        found = cursor.fetchall()
    counts = Counter(replay.counts)
    for was, was_live, ids in found:
        counts.update({was: -len(ids), outcome.value: len(ids)})
        letters = DeadLetter.objects.filter(pk__in=any_of(ids))
        if not was_live:
            _take_late_news(replay.consumer, letters, was, state)
        elif state != _Letter.IN_REPLAY:
            states.move(replay.consumer, letters, _Letter.IN_REPLAY, state)
    replay.counts = dict(+counts)
    return sum(len(ids) for _, _, ids in found)


def keep(replay: Replay, *, failures: int = 0, successes: int = 0) -> None:
    """Stores what `settle` counted. It comes last, since the sender needs the row too."""
    if replay.strikes < STRIKES:
        replay.strikes = max(0, replay.strikes + failures - successes / SUCCESSES_A_STRIKE)
    replay.stirred_at = timezone.now()
    replay.save(update_fields=["counts", "consumed", "strikes", "stirred_at"])


def record_outcomes(consumer: Consumer, report: Report) -> None:
    """Takes the runtime's word, in its report's transaction."""
    if not report.outcomes:
        return
    consumer = consumer.locked()
    for replay in _replays(consumer).filter(pk__in={told.replay for told in report.outcomes}):
        settled: Counter[Outcome] = Counter()
        for told in (told for told in report.outcomes if told.replay == replay.pk):
            if numbers := [number for number in told.items if number < replay.offered]:
                items, outcome = (
                    replay.items.filter(number__in=any_of(numbers)),
                    Outcome(told.outcome),
                )
                settled[outcome] += settle(replay, items, outcome)
        if settled.total():
            successes = sum(settled[outcome] for outcome in SUCCESSES)
            keep(replay, failures=settled[Outcome.FAILED], successes=successes)


def link_failures(consumer: Consumer, letters: list[DeadLetter]) -> None:
    """Finds the replayed records among dead letters that ingest has just stored."""
    replays = _replays(consumer)
    named = {letter.failure.stamp.replay for letter in letters} - {None}
    origins = {letter.origin_topic for letter in letters}
    for replay in replays.filter(Q(pk__in=named) | Q(target__in=origins)):
        if not (failed := _failed_items(replay, letters)):
            continue
        ids = _ids_of(consumer, failed.values())
        items = replay.items.filter(number__in=list(failed), failed_as=None)
        failures = settle(replay, items, Outcome.FAILED)
        links = [
            ReplayItem(pk=pk, failed_as_id=ids[_place(failed[number])])
            for pk, number in items.filter(outcome=Outcome.FAILED).values_list("pk", "number")
        ]
        ReplayItem.objects.bulk_update(links, ["failed_as"], batch_size=200)
        if failures:
            keep(replay, failures=failures)


def awaited(replay: Replay) -> int:
    """How many records were sent and have no outcome yet."""
    known: int = sum(replay.counts.values())
    return max(0, replay.sent - known)


def tallies(replays: Iterable[Replay]) -> dict[int, dict[str, int]]:
    """For each replay, how many records have each `ReplayItem.fate`. It makes no query."""
    return {replay.pk: _tally(replay) for replay in replays}


def _tally(replay: Replay) -> dict[str, int]:
    found = {outcome: replay.counts.get(outcome, 0) for outcome in Outcome.values}
    found["sent"] = awaited(replay)
    found["not-sent"] = replay.total - sum(found.values())
    return {fate: number for fate, number in found.items() if number}


def _take_late_news(
    consumer: Consumer, letters: QuerySet[DeadLetter], was: str, state: DeadLetter.State
) -> None:
    """It moves a dead letter that nobody has touched since. One that has succeeded after all also
    leaves a plan that still waits, whose digest then differs: that plan would repeat it."""
    old = _Letter.RESOLVED if was in SUCCESSES else _Letter.OPEN
    if state not in (old, _Letter.IN_REPLAY):
        states.move(consumer, letters, old, state)
    if state == _Letter.RESOLVED:
        planned = letters.filter(
            replay_items__is_live=True, replay_items__replay__state=Replay.State.PENDING
        )
        states.move(consumer, planned, _Letter.IN_REPLAY, state)


def _replays(consumer: Consumer) -> QuerySet[Replay]:
    return Replay.objects.filter(consumer=consumer, offered__gt=0).order_by("pk")


def _failed_items(replay: Replay, letters: list[DeadLetter]) -> dict[int, DeadLetter]:
    """By our headers, or by its origin where the framework keeps none. Anyone can write headers,
    so they count only for an item that was sent."""
    failed = {}
    unnamed: dict[tuple[int | None, int | None], DeadLetter] = {}
    for letter in letters:
        stamp = letter.failure.stamp
        if stamp.replay == replay.pk and stamp.replay_item is not None:
            failed[stamp.replay_item] = letter
        elif letter.origin_topic == replay.target and letter.origin_offset is not None:
            unnamed[letter.origin_partition, letter.origin_offset] = letter
    placed = replay.items.filter(offset__in=[offset for _, offset in unnamed])
    for number, partition, offset in placed.values_list("number", "partition", "offset"):
        if (partition, offset) in unnamed:
            failed[number] = unnamed[partition, offset]
    return {number: letter for number, letter in failed.items() if number < replay.offered}


def _ids_of(consumer: Consumer, letters: Iterable[DeadLetter]) -> dict[tuple[str, int, int], int]:
    offsets = defaultdict(list)
    for letter in letters:
        offsets[letter.topic_id, letter.partition].append(letter.offset)
    rows = DeadLetter.objects.filter(consumer=consumer).values_list("offset", "pk")
    return {
        (topic_id, partition, offset): pk
        for (topic_id, partition), some in offsets.items()
        for offset, pk in rows.filter(topic_id=topic_id, partition=partition, offset__in=some)
    }


def _place(letter: DeadLetter) -> tuple[str, int, int]:
    return letter.topic_id, letter.partition, letter.offset
