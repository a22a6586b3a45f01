"""The private part of dead letters and blocking records, as people may see it. Pages and the API
take it only from here, so that no mask is missed."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass

from consumers.clearance import cleared_topics, masking_consumers
from controlplane.accounts.models import User
from dlq import access
from dlq.blocking.models import BlockingRecord
from dlq.masks import MASK, MAX_BYTES, Masked, Undecodable
from dlq.models import DeadLetter
from dlq.records import Glance, Record
from towpath.wire.headers import Headers, Stamp, without_stamp

_WITHHELD = Glance(None, "Withheld: its masks cannot be applied to this payload.")


@dataclass(frozen=True)
class Content:
    error_message: str | None = None
    traceback: str | None = None
    event_id: str | None = None
    key: bytes | None = None
    value: bytes | None = None
    headers: Headers | tuple[()] = ()
    masks: Collection[str] = ()
    is_withheld: bool = False

    @property
    def own_headers(self) -> Headers:
        return without_stamp(self.headers)


def content_of(actor: User, letter: DeadLetter) -> Content | None:
    """None if the actor may not see payloads."""
    if not access.may_read(actor, letter.consumer):
        return None
    return _content(letter.record, letter.failure.stamp, _masks([letter])[letter], letter.is_whole)


def blocking_content(actor: User, blocking: BlockingRecord) -> Content | None:
    """None if the actor may not see payloads, or there is no copy."""
    consumer = blocking.consumer
    if not access.may_read(actor, consumer) or blocking.topic not in cleared_topics(consumer):
        return None
    if blocking.sealed_record is None:
        return None
    record = Record.unsealed(blocking.sealed_record)
    return _content(record, Stamp(), consumer.masks, not record.headers_lost)


def _content(record: Record, stamp: Stamp, masks: Collection[str], is_whole: bool) -> Content:
    texts = (stamp.error_message, stamp.error_traceback, stamp.event_id)
    if not masks:
        return Content(*texts, record.key, record.value, record.headers)
    with suppress(Undecodable, RecursionError):
        masked = _masked(record, masks, is_whole)
        message, traceback, event_id = (text and masked.text(text) for text in texts)
        headers = [(name, masked.header(name, value)) for name, value in record.headers]
        key, value = masked.data(record.key), masked.payload()
        return Content(message, traceback, event_id, key, value, headers, masks)
    headers = [(name, MASK.encode()) for name, _ in record.headers]
    return Content(headers=headers, masks=masks, is_withheld=True)


def glances_of(actor: User, letters: Iterable[DeadLetter]) -> dict[DeadLetter, Glance]:
    """For those that the actor may see."""
    masks = _masks([letter for letter in letters if access.may_read(actor, letter.consumer)])
    to_open = [letter.pk for letter in masks if masks[letter] and letter.size <= MAX_BYTES]
    whole = DeadLetter.objects.in_bulk(to_open)
    return {
        letter: _glance(whole.get(letter.pk), own) if own else letter.glance
        for letter, own in masks.items()
    }


def _glance(letter: DeadLetter | None, masks: Collection[str]) -> Glance:
    """From the whole record: the stored glance may be cut in the middle of a masked value."""
    with suppress(Undecodable):
        if letter:
            masked = _masked(letter.record, masks, letter.is_whole)
            message = letter.failure.stamp.error_message
            return Glance.of(masked.data(letter.record.key), masked.text(message or ""))
    return _WITHHELD


def _masked(record: Record, masks: Collection[str], is_whole: bool) -> Masked:
    if not is_whole:
        raise Undecodable
    return Masked(record, masks)


def _masks(letters: list[DeadLetter]) -> dict[DeadLetter, list[str]]:
    """Also those of each consumer that has had the same topic, up to its retirement."""
    sharing = masking_consumers({letter.topic for letter in letters})
    masks = {}
    for letter in letters:
        sharers = sharing.get((letter.consumer.cluster_id, letter.topic), ())
        others = (c for c in sharers if not c.retired_at or letter.failed_at <= c.retired_at)
        masks[letter] = sorted(set(letter.consumer.masks).union(*(c.masks for c in others)))
    return masks
