"""The private part of dead letters, as people may see it. Pages and the API take it only from
here, so that no mask is missed."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass

from consumers.models import Claim
from controlplane.accounts.models import User
from dlq import access
from dlq.masks import MASK, MAX_BYTES, Masked, Undecodable
from dlq.models import DeadLetter
from dlq.records import Glance
from towpath.wire.headers import Headers, without_stamp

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
    record, stamp, masks = letter.record, letter.failure.stamp, _masks([letter])[letter]
    texts = (stamp.error_message, stamp.error_traceback, stamp.event_id)
    if not masks:
        return Content(*texts, record.key, record.value, record.headers)
    with suppress(Undecodable, RecursionError):
        masked = _masked(letter, masks)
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
            masked, message = _masked(letter, masks), letter.failure.stamp.error_message
            return Glance.of(masked.data(letter.record.key), masked.text(message or ""))
    return _WITHHELD


def _masked(letter: DeadLetter, masks: Collection[str]) -> Masked:
    if not letter.is_whole:
        raise Undecodable
    return Masked(letter.record, masks)


def _masks(letters: list[DeadLetter]) -> dict[DeadLetter, list[str]]:
    """On a shared topic, also those of each consumer that shares it, up to its retirement."""
    claims = Claim.objects.filter(is_shared=True, name__in={letter.topic for letter in letters})
    sharing = defaultdict(list)
    for claim in claims.exclude(consumer__masks=[]).select_related("consumer"):
        sharing[claim.cluster_id, claim.name].append(claim.consumer)
    masks = {}
    for letter in letters:
        sharers = sharing[letter.consumer.cluster_id, letter.topic]
        others = (c for c in sharers if not c.retired_at or letter.failed_at <= c.retired_at)
        masks[letter] = sorted(set(letter.consumer.masks).union(*(c.masks for c in others)))
    return masks
