"""Whether a dead letter needs its original, and what follows from having it or not."""

from consumers.clearance import cleared_topics
from consumers.models import Consumer
from dlq.formats import Failure
from dlq.formats.copies import HEADERS_LOST, defect
from dlq.letters import DeadLetter

Source = DeadLetter.Source

_SENTENCES = {
    Source.COPY: "This is the record as it stands on the dead-letter topic.",
    Source.WANTED: (
        "This is the dead-letter topic's copy. Towpath is fetching the original from {topic}, "
        "and keeps trying while Kafka does not answer."
    ),
    Source.FETCHED: "This is the original, fetched from {topic}. A replay sends it.",
    Source.GONE: (
        "This is the dead-letter topic's copy, which may differ from what the consumer read: "
        "{topic} no longer has the original."
    ),
    Source.REFUSED: (
        "This is the dead-letter topic's copy, which may differ from what the consumer read: "
        "the original is on {topic}, which is not one of this consumer's approved topics."
    ),
}
_DENIED = (
    "This is the dead-letter topic's copy, which may differ from what the consumer read: "
    "Kafka's ACLs do not let Towpath read {topic}. Allow it Read on that topic, and the original "
    "is fetched."
)
_NO_ORIGIN = (
    "This is the dead-letter topic's copy, which may differ from what the consumer read. "
    "It does not say where the original is."
)


def source_topics(consumer: Consumer) -> set[str]:
    """Not its dead-letter topic, which may hold the records of others."""
    return cleared_topics(consumer).intersection(consumer.definition.topics)


def first_source(failure: Failure, topics: set[str]) -> Source:
    """`topics` are the consumer's `source_topics`."""
    stamp = failure.stamp
    place = (stamp.origin_topic, stamp.origin_partition, stamp.origin_offset)
    if failure.keeps_source or None in place:
        return Source.COPY
    return Source.WANTED if stamp.origin_topic in topics else Source.REFUSED


def unfit(letter: DeadLetter) -> str | None:
    """Why the dead letter cannot be replayed."""
    if letter.purged_at:
        return "Its payload has been purged."
    if letter.source == Source.WANTED:
        return "Its original has not been fetched yet."
    if letter.original:
        return HEADERS_LOST if letter.original.headers_lost else None
    return defect(letter.record, letter.failure)


def explain_source(letter: DeadLetter) -> str:
    """A sentence on which bytes `letter.failed_record` holds."""
    if letter.purged_at:
        return "The record has been purged."
    if letter.source == Source.COPY and not letter.failure.keeps_source:
        return _NO_ORIGIN
    if letter.source == Source.REFUSED and letter.origin_topic in source_topics(letter.consumer):
        return _DENIED.format(topic=letter.origin_topic)
    return _SENTENCES[Source(letter.source)].format(topic=letter.origin_topic)
