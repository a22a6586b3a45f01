"""Derives from a dead letter, under its masks, all that lists, search and groups use."""

import logging
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from django.db import Error, transaction

from consumers.clearance import masking_consumers
from consumers.models import Consumer
from dlq import bulk
from dlq.columns import label
from dlq.groups.assigning import assign
from dlq.models import DeadLetter
from dlq.privacy import terms
from dlq.privacy.decoding import decode
from dlq.privacy.masked import Masked
from dlq.privacy.rules import Rules, rules_of
from dlq.privacy.schemas import Schemas
from dlq.privacy.values import MASK
from dlq.records import Glance, Record

logger = logging.getLogger(__name__)

WITHHELD = "Towpath could not read or mask this record, so it is withheld. Its bytes are kept."
AWAITS_ORIGINAL = "The error shows once the original is fetched."
COLUMNS = ("key_hash", "event_type", "sealed_glance", "masks_version", "awaited_schema", "terms")

_Source = DeadLetter.Source
_MASKED_BYTES = MASK.encode()


class Projection(NamedTuple):
    key: bytes | None
    event_id: str
    event_type: str
    error_message: str
    trace: str
    find_terms: Callable[[], list[int]]
    awaited_schema: str


class Projector:
    """For one batch: it keeps the masks and schemas that it first finds."""

    def __init__(self, consumer: Consumer) -> None:
        self._consumer = consumer
        self._places = consumer.definition.payload
        self._sharers: dict[str, tuple[set[Consumer], Rules | None]] = {}
        self.decode = partial(
            decode,
            schemas=Schemas(consumer.cluster_id),
            text_is_expected=self._places.format == "bytes",
        )

    def masked(self, letter: DeadLetter) -> Masked:
        return self._masked(letter, [copy_of(letter)] if letter.original else [])

    def _masked(self, letter: DeadLetter, copies: list[Record]) -> Masked:
        records = [letter.failed_record, *copies]
        is_partial = letter.source not in (_Source.COPY, _Source.FETCHED)
        stamp, rules = letter.failure.stamp, self.rules(letter)
        return Masked(records, stamp, rules, self.decode, is_partial=is_partial)

    def project(self, letter: DeadLetter) -> Projection:
        masked = self._masked(letter, [copy_of(letter)] if _copy_differs(letter) else [])
        record, _ = masked.record()
        event_id, event_type = masked.event(self._places)
        message, (trace, prose) = masked.message(), masked.trace()
        error = "" if awaits_original(letter) else f"{message[:2000]}\n{prose[:4000]}"
        stamp = letter.failure.stamp
        text = "\n".join(
            filter(None, (event_id, event_type, stamp.origin_topic, stamp.error_class, error))
        )
        find_terms = partial(_terms, record, letter.failed_record, event_id, text)
        awaited = masked.payloads[0].awaited_schema
        return Projection(record.key, event_id, event_type, message, trace, find_terms, awaited)

    def apply(self, letter: DeadLetter, projection: Projection) -> None:
        """Sets `COLUMNS`. It makes no query, once the search key has been read."""
        key = letter.failed_record.key
        letter.key_hash = None if key is None else terms.key_term(key)
        letter.event_type = label(projection.event_type)
        message = AWAITS_ORIGINAL if awaits_original(letter) else projection.error_message
        letter.glance = Glance.of(projection.key, message)
        letter.sealed_glance = letter.glance.sealed()
        letter.terms = projection.find_terms()
        letter.masks_version = self._consumer.masks_version
        letter.awaited_schema = projection.awaited_schema

    def rules(self, letter: DeadLetter) -> Rules:
        """Also those of each consumer that has had the same topic, up to its retirement."""
        consumer, topic = self._consumer, letter.topic
        if topic not in self._sharers:
            sharers = masking_consumers([topic]).get((consumer.cluster_id, topic), set())
            is_fixed = not any(sharer.retired_at for sharer in sharers)
            self._sharers[topic] = sharers, rules_of([consumer, *sharers]) if is_fixed else None
        sharers, rules = self._sharers[topic]
        others = (c for c in sharers if not c.retired_at or letter.failed_at <= c.retired_at)
        return rules or rules_of([consumer, *others])


def awaits_original(letter: DeadLetter) -> bool:
    """Its error may quote a secret that only the original holds. It is grouped, but not shown."""
    return letter.source == _Source.WANTED


def copy_of(letter: DeadLetter) -> Record:
    copy = letter.record
    return Record(copy.key, copy.value, letter.failure.own_headers, copy.headers_lost)


def _copy_differs(letter: DeadLetter) -> bool:
    """Only then can it hold a masked value that the original lacks."""
    if not letter.original:
        return False
    copy, failed = copy_of(letter), letter.failed_record
    return (copy.key, copy.value, copy.headers) != (failed.key, failed.value, failed.headers)


@transaction.atomic
def refresh(consumer: Consumer, letters: Iterable[DeadLetter]) -> None:
    """Projects stored dead letters again, and regroups them. It reads them anew under the
    consumer's lock, so that it neither undoes a purge nor misses a mask."""
    consumer = consumer.locked()
    rows = DeadLetter.objects.filter(pk__in=[letter.pk for letter in letters])
    # What the masks would make of a purged one's event type can no longer be known.
    purged = rows.exclude(purged_at=None)
    outdated = purged.filter(masks_version__lt=consumer.masks_version)
    outdated.update(event_type="", masks_version=consumer.masks_version)
    purged.update(awaited_schema="")
    project_again(consumer, list(rows.filter(purged_at=None).defer("terms")))


def project_again(consumer: Consumer, letters: list[DeadLetter], also: Sequence[str] = ()) -> None:
    """For unpurged dead letters that were read under the consumer's lock. The columns in `also`
    are saved in the same statement, since each update of a row rewrites all its indexes."""
    projector = Projector(consumer)
    pairs = [(letter, _project_or_withhold(projector, letter)) for letter in letters]
    for letter, projection in pairs:
        projector.apply(letter, projection)
    assign(consumer, pairs)
    bulk.save(letters, [*COLUMNS, *also])


def _project_or_withhold(projector: Projector, letter: DeadLetter) -> Projection:
    """One record must not keep all those after it hidden."""
    try:
        return projector.project(letter)
    except Error:
        raise
    except Exception as error:
        # The exception's message may quote the record.
        logger.error("Withheld %s after %s", letter, type(error).__name__)
        return Projection(None, "", "", WITHHELD, "", list, "")


def _terms(shown: Record, raw: Record, event_id: str, text: str) -> list[int]:
    """A key or header matches as a whole only if nothing in it is masked."""
    found = set()
    if event_id and MASK not in event_id:
        found.add(terms.event_id_term(event_id))
    parts = [text.encode(errors="replace")]
    if shown.key is not None:
        parts.append(shown.key[:1000])
        if shown.key == raw.key:
            found.add(terms.key_term(shown.key))
    for name, value in shown.headers:
        found.add(terms.header_term(name))
        if value is not None:
            parts.append(value[:1000])
            if _MASKED_BYTES not in value:
                found.add(terms.header_term(name, value))
    parts.append((shown.value or b"").replace(b"\\n", b" ").replace(b"\\t", b" "))
    found.update(terms.text_terms(b"\n".join(parts).decode(errors="replace")))
    return list(found)
