"""Turns records into stored dead letters: parsed, masked, grouped, sealed and counted."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple

from django.db import Error, transaction
from django.utils import timezone

from consumers.models import Consumer
from controlplane.keys.search import keyed_hash
from dlq import bulk, originals
from dlq.columns import label, number
from dlq.formats import read_failure
from dlq.groups import assigning
from dlq.groups.fingerprints import Signature
from dlq.ingest.routing import Readers
from dlq.models import DeadLetter
from dlq.privacy.projection import WITHHELD, Projection, Projector
from dlq.privacy.terms import key_term
from dlq.records import Glance, Record
from dlq.replay.outcomes import link_failures

logger = logging.getLogger(__name__)

_UNREAD = Signature("", "", WITHHELD)
_EPOCH = datetime.fromtimestamp(0, UTC)
_LAST_PLAUSIBLE = _EPOCH.replace(year=3000)
"""Not now: two dead letters of a record from a fast clock must agree on its time."""


class Arrival(NamedTuple):
    topic: str
    topic_id: str
    partition: int
    offset: int
    record: Record


@transaction.atomic(savepoint=False)
def store(readers: Readers, arrivals: Iterable[Arrival]) -> None:
    """No record's content makes it raise."""
    now = timezone.now()
    owned = defaultdict(list)
    for arrival in arrivals:
        letter = _bare(arrival, now)
        owned[_owner(readers, letter).pk].append(letter)
    for pk in sorted(owned):
        # The row is read afresh under its lock, so that the masks are those in force at the commit.
        consumer = Consumer(pk=pk).locked()
        _store_for(consumer, owned[pk])
        link_failures(consumer, [letter for letter in owned[pk] if _was_read(letter)])
        Consumer.objects.filter(pk=pk).update(dead_lettered_at=now)


def _bare(arrival: Arrival, now: datetime) -> DeadLetter:
    record = arrival.record
    letter = bulk.unsaved(
        topic=arrival.topic,
        topic_id=arrival.topic_id,
        partition=arrival.partition,
        offset=arrival.offset,
        failed_at=_moment(record.timestamp, now) or now,
        format="unknown",
        is_whole=False,
        size=len(record.value or b""),
    )
    letter.record = record
    return letter


def _moment(milliseconds: int | None, latest: datetime) -> datetime | None:
    """None unless it is plausible."""
    if milliseconds and 0 < milliseconds <= latest.timestamp() * 1000:
        return _EPOCH + timedelta(milliseconds=milliseconds)
    return None


def _owner(readers: Readers, letter: DeadLetter) -> Consumer:
    try:
        letter.failure = read_failure(letter.record)
    except Exception:  # It fails again in `_describe`, which withholds the record.
        return readers.keeper
    return readers.owner_of(letter.failure)


def _store_for(consumer: Consumer, letters: list[DeadLetter]) -> None:
    """Only what grouping needs comes before the insert. The rest is done while PostgreSQL indexes
    the rows before, when the connection can take no query."""
    projector, topics = Projector(consumer), originals.source_topics(consumer)
    projections: list[Projection | None] = []
    signed = []
    for letter in letters:
        letter.consumer_id = consumer.pk
        try:
            _describe(letter, topics)
            projection = projector.project(letter)
            signature = assigning.signature_of(letter, projection)
        except Error:
            raise
        except Exception as error:
            _withhold(consumer, letter, error)
            projection, signature = None, _UNREAD
        projections.append(projection)
        signed.append((letter, signature))
    assigning.place(consumer, signed)
    keyed_hash(b"")  # The first call reads its key.
    bulk.insert(map(partial(_completed, consumer, projector), letters, projections))


def _completed(
    consumer: Consumer, projector: Projector, letter: DeadLetter, projection: Projection | None
) -> DeadLetter:
    if projection:
        try:
            projector.apply(letter, projection)
        except Exception as error:
            _withhold(consumer, letter, error)
    letter.sealed_record = letter.record.sealed()
    return letter


def _describe(letter: DeadLetter, source_topics: set[str]) -> None:
    failure = letter.failure
    stamp = failure.stamp
    letter.format = failure.format
    letter.reason = label(stamp.reason)
    letter.error_class = label(stamp.error_class)
    letter.attempts = number(stamp.attempts)
    letter.origin_topic = label(stamp.origin_topic)
    letter.origin_partition = number(stamp.origin_partition)
    letter.origin_offset = number(stamp.origin_offset)
    letter.written_at = _moment(stamp.origin_timestamp, _LAST_PLAUSIBLE)
    letter.source = originals.first_source(failure, source_topics)
    letter.is_whole = originals.unfit(letter) is None


def _withhold(consumer: Consumer, letter: DeadLetter, error: Exception) -> None:
    # The exception's message may quote the record.
    place = (letter.topic, letter.partition, letter.offset)
    logger.error("Withheld %s/%s at %s after %s", *place, type(error).__name__)
    letter.event_type, letter.awaited_schema, letter.terms = "", "", []
    key = letter.record.key
    letter.key_hash = None if key is None else key_term(key)  # A purge of its key must find it.
    letter.sealed_glance = Glance.of(None, WITHHELD).sealed()
    letter.masks_version = consumer.masks_version


def _was_read(letter: DeadLetter) -> bool:
    """False if reading its headers raised."""
    return "failure" in vars(letter)
