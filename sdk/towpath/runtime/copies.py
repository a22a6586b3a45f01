"""The copy of a failed record that goes to a retry or dead-letter topic."""

import traceback
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from towpath.runtime.classify import class_name
from towpath.runtime.outbox import Outgoing
from towpath.runtime.record import Record
from towpath.runtime.scheduler import Partition
from towpath.wire.headers import Stamp, without_stamp

_NAME_BYTES = 255
_MESSAGE_BYTES = 1000
_TRACEBACK_BYTES = 8000
_CUT = b"\n[...]\n"


@dataclass(eq=False)
class Parcel:
    """A failed record on its way. It settles when the broker has acknowledged the copy."""

    partition: Partition
    record: Record
    topic: str
    dead_letter_topic: str
    reason: str
    error: BaseException
    retry_at: int | None = None

    @property
    def is_dead_letter(self) -> bool:
        return self.topic == self.dead_letter_topic

    def copies(self) -> list[Outgoing]:
        """The faithful copy, then ever smaller ones for a topic that refuses its size."""
        record = self.record
        own = without_stamp(record.raw_headers())
        stamp = self._stamp()
        brief = replace(stamp, error_traceback=None)
        pointer = replace(brief, not_copied="all", retry_at=None, budgeted=None)
        return [
            Outgoing(self.topic, record.key, record.value, own + stamp.as_headers()),
            Outgoing(self.topic, record.key, record.value, own + brief.as_headers()),
            Outgoing(self.dead_letter_topic, None, None, pointer.as_headers()),
        ]

    def _stamp(self) -> Stamp:
        record, event_id, event_type = self.record, None, None
        with suppress(Exception):  # Perhaps that is why it failed.
            event_id, event_type = record.event_id, record.event_type
        report = traceback.TracebackException.from_exception(self.error, limit=-50)
        return replace(
            record.origin,
            consumer=record.source.consumer,
            group=record.group,
            event_id=event_id and _clip(event_id, _NAME_BYTES),
            event_type=event_type and _clip(event_type, _NAME_BYTES),
            attempts=record.failures,
            reason=self.reason,
            error_class=_clip(class_name(self.error), _NAME_BYTES),
            error_message=_clip(str(report), _MESSAGE_BYTES),
            error_traceback=_clip("".join(report.format()), _TRACEBACK_BYTES),
            not_copied="headers" if record.headers_lost else None,
            retry_at=self.retry_at,
            budgeted=1 if self.retry_at and record.budgeted else None,
        )


def _clip(text: str, limit: int) -> str:
    """Cuts the middle: a traceback starts with its root cause and ends with its last frame."""
    data = text.encode(errors="backslashreplace")
    if len(data) > limit:
        keep = (limit - len(_CUT)) // 2
        data = data[:keep] + _CUT + data[-keep:]
    return data.decode(errors="ignore")
