"""Turns a request into an unsaved plan, with absolute offsets. Only this asks Kafka for a page."""

import secrets
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime

import msgspec
from confluent_kafka import KafkaException
from django.core.exceptions import ValidationError
from django.utils import timezone

from consumers.registry.models import Consumer
from consumers.reprocessing import meaning, scope
from consumers.reprocessing.meaning import Note
from consumers.reprocessing.models import Backfill, Reset
from consumers.reprocessing.moves import Move, Place, Stretch
from consumers.reprocessing.survey import Survey
from controlplane.clusters import kafka
from controlplane.clusters.models import Topic
from controlplane.errors import Conflict
from controlplane.wording import count, span

AIMS = ("earliest", "latest", "time", "offset", "shift")
USUAL_RATE = 500

_MOST_STRETCHES = 2000
"""They must fit in one control record."""
_SOON = 6 * 3600
"""A plan may wait nearly this long for its approval and an empty group."""


@contextmanager
def _asking_kafka() -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise Conflict(f"Kafka said: {kafka.explain(error)}") from error


@_asking_kafka()
def reset(
    *,
    consumer: Consumer,
    to: str,
    topics: Collection[str] = (),
    partitions: Collection[int] = (),
    time: datetime | None = None,
    offset: int | None = None,
    shift: int | None = None,
) -> Reset:
    for field, value in {"time": time, "offset": offset, "shift": shift}.items():
        if (value is None) == (to == field):
            fix = f"Give the {field}." if value is None else f"A reset to {to} takes no {field}."
            raise ValidationError({field: fix})
    _check_past("time", time)
    seen, places = scope.look(consumer, Reset.kind, topics, partitions)
    notes: list[Note] = []
    if time is not None:
        aim, wanted = f"to {_zoned(time)}", seen.offsets_at(time, places)
        notes += _cut_short(seen, wanted)
    elif offset is not None:
        aim, wanted = f"to offset {offset:,}", dict.fromkeys(places, offset)
        _check_within(seen, wanted)
    elif shift is not None:
        aim, wanted = f"by {shift:+,}", _shifted(seen, places, shift)
    else:
        bounds = seen.starts if to == "earliest" else seen.ends
        aim, wanted = f"to the {to} offsets", {place: bounds[place] for place in places}
    return _reset(seen, aim, wanted, notes, follows_start=to == "earliest")


@_asking_kafka()
def undoing(done: Reset) -> Reset:
    """A reset to the offsets that another one kept."""
    if problem := undo_obstacle(done):
        raise Conflict(problem)
    wanted = {m.place: m.present for m in done.moves if m.present not in (None, m.new)}
    seen, _ = scope.look(done.consumer, Reset.kind, {topic for topic, _ in wanted}, ())
    if problem := seen.remade({topic: done.topic_ids[topic] for topic, _ in wanted}):
        raise Conflict(problem)
    kept = {place: offset or 0 for place, offset in wanted.items()}
    plan = _reset(seen, f"to the offsets kept by {done}", kept, [], follows_start=False)
    plan.undoes = done
    return plan


def undo_obstacle(done: Reset) -> str | None:
    if not (done.ended_at and done.kept):
        return "It has changed no offset."
    if all(move.present in (None, move.new) for move in done.moves):
        return "It kept no offset to go back to."
    if done.group != done.consumer.definition.group_id:
        return "The consumer has moved to another group since."
    return scope.obstacle(done.consumer, Reset.kind)


@_asking_kafka()
def backfill(
    *,
    consumer: Consumer,
    topics: Collection[str] = (),
    partitions: Collection[int] = (),
    since: datetime | None = None,
    until: datetime | None = None,
    from_offset: int | None = None,
    to_offset: int | None = None,
    rate: int | None = USUAL_RATE,
) -> Backfill:
    """The range includes `since` and both offsets, and not `until`."""
    _check_range(since, until, from_offset, to_offset)
    seen, places = scope.look(consumer, Backfill.kind, topics, partitions)
    notes: list[Note] = []
    if since is not None:
        starts = seen.offsets_at(since, places)
        ends = seen.offsets_at(until, places) if until else seen.ends
        aim = f"from {_zoned(since)}" + (f" until {_zoned(until)}" if until else "")
    else:
        starts = {place: max(from_offset or 0, seen.starts[place]) for place in places}
        ends = seen.ends if to_offset is None else dict.fromkeys(places, to_offset + 1)
        aim = f"from offset {from_offset:,}" + ("" if to_offset is None else f" to {to_offset:,}")
    if from_offset is None or any(from_offset < start for start in starts.values()):
        notes += _cut_short(seen, starts)
    asked = [Stretch(*p, starts[p], min(ends[p], seen.ends[p])) for p in places]
    # What lies ahead of the live group is its own to handle, in order.
    behind = (
        msgspec.structs.replace(s, end=min(s.end, seen.committed.get(s.place, s.end)))
        for s in asked
    )
    stretches = [stretch for stretch in behind if stretch.records > 0]
    ahead = sum(max(0, s.records) for s in asked) - sum(s.records for s in stretches)
    if not stretches:
        raise Conflict(
            "The live group has yet to read all of that range, and will."
            if ahead
            else "Kafka holds no record in that range."
        )
    if len(stretches) > _MOST_STRETCHES:
        raise ValidationError({"topics": f"Choose at most {_MOST_STRETCHES:,} partitions."})
    if ahead:
        text = f"It leaves out {count(ahead, 'record')} that the live group has yet to read."
        notes.append(Note("plain", text))
    topic_ids = {stretch.topic: seen.topic_ids[stretch.topic] for stretch in stretches}
    return Backfill(
        consumer=consumer,
        revision=consumer.current,
        group=f"{consumer.definition.group_id[:200]}.backfill.{secrets.token_hex(6)}",
        aim=aim,
        topic_ids=topic_ids,
        partitions=msgspec.to_builtins(stretches),
        notes=msgspec.to_builtins([*_backfill_notes(consumer, stretches, rate), *notes]),
        rate=rate,
    )


def _reset(
    seen: Survey, aim: str, wanted: Mapping[Place, int], notes: list[Note], *, follows_start: bool
) -> Reset:
    consumer, definition = seen.consumer, seen.consumer.definition
    moves, clamped = [], 0
    for place, offset in wanted.items():
        start, end = seen.starts[place], seen.ends[place]
        move = Move(*place, seen.committed.get(place), min(max(offset, start), end), start, end)
        clamped += move.new != offset
        if move.repeats and move.topic not in definition.topics:
            raise ValidationError({"topics": f"{move.topic} can only be moved ahead."})
        if move.new != move.present:
            moves.append(move)
    if not moves:
        raise Conflict("That would change nothing: the group is already there.")
    if clamped:
        text = f"On {count(clamped, 'partition')} it goes only as far as the log does."
        notes = [*notes, Note("warn", text)]
    return Reset(
        consumer=consumer,
        revision=consumer.current,
        group=definition.group_id,
        aim=aim,
        topic_ids={move.topic: seen.topic_ids[move.topic] for move in moves},
        partitions=msgspec.to_builtins(moves),
        notes=msgspec.to_builtins([*_reset_notes(consumer, moves), *notes]),
        follows_start=follows_start,
    )


def _reset_notes(consumer: Consumer, moves: list[Move]) -> Iterator[Note]:
    if skips := sum(move.skips for move in moves):
        yield Note("bad", f"Skipping loses {count(skips, 'record')}, never to be handled.")
        if consumer.definition.ordering.sequence_field:
            yield Note("warn", "Each key that loses an event then has a gap in its sequence.")
    if gone := sum(move.gone for move in moves):
        text = f"Retention deleted {count(gone, 'record')} unread. No reset brings them back."
        yield Note("warn", text)
    if unset := sum(move.present is None for move in moves):
        yield Note(
            "warn",
            f"The group has no offset on {count(unset, 'partition')}, so nobody can tell what it "
            "has handled there, and an undo would leave them as they are.",
        )
    if again := {
        m.place: m.new for m in moves if m.repeats or (m.present is None and m.new < m.end)
    }:
        yield from _reading_again(consumer, again, 0)
    if any(move.is_back for move in moves):
        yield Note("plain", "Whatever the group handles until the reset runs is repeated too.")


def _backfill_notes(
    consumer: Consumer, stretches: list[Stretch], rate: int | None
) -> Iterator[Note]:
    seconds = sum(stretch.records for stretch in stretches) / rate if rate else 0
    yield from _reading_again(consumer, {s.place: s.start for s in stretches}, seconds)
    if consumer.definition.ordering.is_declared:
        text = "Order matters here, and these records come after later ones of the same keys."
        yield Note("warn", text)
    shared = "handlers and inbox" if consumer.definition.idempotency.has_inbox else "handlers"
    text = f"It shares the consumer's {shared}. To rebuild a projection, register a new consumer."
    yield Note("plain", text)


def _reading_again(
    consumer: Consumer, firsts: Mapping[Place, int], seconds: float
) -> Iterator[Note]:
    age = scope.oldest_age(consumer, firsts)
    yield meaning.of_repeating(consumer.definition, age, _SOON + seconds)
    if consumer.open_dead_letters:
        yield Note(
            "plain",
            "It closes none of the consumer's dead letters, and a record that fails again makes "
            "another.",
        )
    topics = Topic.objects.filter(cluster=consumer.cluster, name__in={t for t, _ in firsts})
    kept_for = min(filter(None, (topic.retention_seconds for topic in topics)), default=None)
    if age is not None and kept_for is not None:
        left = kept_for - age
        when = f"in {span(left)}" if left > 0 else "at any moment"
        text = f"Retention may begin to delete these records {when}."
        yield Note("warn" if left < _SOON + seconds else "plain", text)


def _cut_short(seen: Survey, firsts: Mapping[Place, int]) -> Iterator[Note]:
    if cut := sum(0 < seen.starts[place] == offset for place, offset in firsts.items()):
        yield Note(
            "warn",
            f"On {count(cut, 'partition')} it begins where the log does: retention has deleted "
            "what came before.",
        )


def _shifted(seen: Survey, places: list[Place], shift: int) -> dict[Place, int]:
    if not (known := [place for place in places if place in seen.committed]):
        raise ValidationError({"shift": "The group has no offset there to shift."})
    return {place: seen.committed[place] + shift for place in known}


def _check_within(seen: Survey, wanted: Mapping[Place, int]) -> None:
    for (topic, number), offset in wanted.items():
        start, end = seen.starts[topic, number], seen.ends[topic, number]
        if not start <= offset <= end:
            holds = f"Partition {number} of {topic} takes an offset from {start:,} to {end:,}."
            raise ValidationError({"offset": holds})


def _check_range(
    since: datetime | None, until: datetime | None, from_offset: int | None, to_offset: int | None
) -> None:
    if (since or until) and (from_offset, to_offset) != (None, None):
        raise ValidationError({"from_offset": "Give times or offsets, not both."})
    if since is None and from_offset is None:
        field = "since" if to_offset is None else "from_offset"
        raise ValidationError({field: "Say where the range begins."})
    _check_past("since", since)
    if since and until and until <= since:
        raise ValidationError({"until": "Give a time after the start."})
    if from_offset is not None and to_offset is not None and to_offset < from_offset:
        raise ValidationError({"to_offset": "Give an offset at or after the first."})


def _check_past(field: str, at: datetime | None) -> None:
    """A local time that was taken for UTC often lies ahead, where it would mean the log's end."""
    if at and at > (now := timezone.now()):
        raise ValidationError({field: f"That lies in the future: it is now {_zoned(now)}."})


def _zoned(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
