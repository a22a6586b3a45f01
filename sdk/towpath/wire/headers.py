"""The headers that Towpath adds to a retried, dead-lettered or replayed record.

They follow the record's own headers, which stay as they were. All are UTF-8 text; numbers are
decimal, and times are milliseconds since 1970.
"""

from collections.abc import Iterable
from typing import Self

import msgspec

Headers = list[tuple[str, bytes | None]]

PREFIX = "towpath."


class Stamp(msgspec.Struct, frozen=True, kw_only=True, rename="kebab"):
    """Each field that is set is one header: `origin_topic` is `towpath.origin-topic`."""

    origin_topic: str | None = None
    """Where the record was first read. The origin stays the same through every hop."""
    origin_topic_id: str | None = None
    origin_partition: int | None = None
    origin_offset: int | None = None
    origin_timestamp: int | None = None

    consumer: str | None = None
    group: str | None = None
    event_id: str | None = None
    event_type: str | None = None
    attempts: int | None = None
    reason: str | None = None
    """`undecodable`, `invalid`, `rejected`, `unhandled`, `error`, `outage`, or `stuck`."""
    error_class: str | None = None
    error_message: str | None = None
    error_traceback: str | None = None
    not_copied: str | None = None
    """What of the source record is missing here: `headers`, or `all` of it."""
    retry_at: int | None = None
    budgeted: int | None = None
    """1 on a retry whose dead letter, should it come to that, the breaker has already allowed."""

    replay: int | None = None
    replay_item: int | None = None
    """Which of the replay's records this is. The runtime reports its outcome under it."""

    def as_headers(self) -> Headers:
        fields = msgspec.to_builtins(self).items()
        return [
            (PREFIX + name, str(value).encode(errors="replace"))
            for name, value in fields
            if value is not None
        ]

    @classmethod
    def read(cls, headers: Iterable[tuple[str, bytes | None]]) -> Self:
        """Reads our headers. Anyone can write them, so a malformed one counts as absent."""
        found: dict[str, str | int] = {}
        for name, value in headers:
            if value is None or (field := _FIELDS.get(name)) is None:
                continue
            if name in _TEXTS:
                found[field.name] = value.decode(errors="replace")
            elif value.isdigit() and len(value) <= 18:
                found[field.name] = int(value)
        return cls(**found)  # type: ignore[arg-type]


_FIELDS = {PREFIX + field.encode_name: field for field in msgspec.structs.fields(Stamp)}
_TEXTS = {name for name, field in _FIELDS.items() if field.type == str | None}


def without_stamp(headers: Iterable[tuple[str, bytes | None]]) -> Headers:
    """The record's own headers, in their order."""
    return [(name, value) for name, value in headers if name not in _FIELDS]
