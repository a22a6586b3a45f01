"""The control record: all that a managed consumer's instances are asked to do.

It is JSON on the compacted control topic, keyed by the consumer's name. Anyone who can run a
consumer can read it, so it holds no secrets and no reasons.
"""

from datetime import datetime
from typing import Any

import msgspec


class Pause(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    id: int
    topic: str | None = None
    """None pauses every topic, retry and replay topics included."""
    partitions: tuple[int, ...] | None = None
    """None pauses every partition of the topic."""
    along: tuple[str, ...] = ()
    """Topics that are held whole as well: those that carry the paused topic's records again."""
    resume_at: datetime | None = None
    """When instances resume by themselves. None holds until the pause is withdrawn."""

    def covers(self, topic: str, partition: int) -> bool:
        return topic in self.along or (
            self.topic in (None, topic)
            and (self.partitions is None or partition in self.partitions)
        )


class Skip(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """A record that holds up its partition: try it once more, and dead-letter it if it fails. If
    it waits for an earlier event of its key, stopped or parked, give up on that event instead."""

    topic: str
    partition: int
    offset: int
    hangs: bool = False
    """Its handler never returned: dead-letter it, and neither wait for that call nor try again."""

    @property
    def place(self) -> tuple[str, int, int]:
        return self.topic, self.partition, self.offset


class Span(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """The offsets of one partition from `start` up to, but without, `end`."""

    topic: str
    partition: int
    start: int
    end: int
    topic_id: str | None = None
    """If the topic of this name now has another id, the offsets mean nothing: the span holds."""

    @property
    def address(self) -> tuple[str, int]:
        return self.topic, self.partition


class Backfill(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """Spans of the consumer's source topics to run again. A span is done when the backfill's group
    has committed its `end`. Nothing but `paused` may change while the record names it."""

    id: int
    group_id: str
    """Used by nothing else, ever: its committed offsets are the backfill's progress."""
    spans: tuple[Span, ...]
    """At most one for each partition."""
    rate: float | None = None
    """Records a second, for all instances together. None is as fast as idle workers allow."""
    paused: bool = False


class StepOut(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """Asks instances to leave the group, so that its offsets can be reset."""

    id: int
    until: datetime
    """When instances come back by themselves. Start no reset close to it: extend it first."""


class ControlRecord(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    format: int = 1
    consumer: str
    version: int
    """Rises with every change. Instances obey the highest that they have seen."""
    revision: int
    definition: dict[str, Any]
    """The approved revision, as `Definition.as_brief_data()` gives it."""
    pauses: tuple[Pause, ...] = ()
    skips: tuple[Skip, ...] = ()
    backfills: tuple[Backfill, ...] = ()
    step_out: StepOut | None = None
    is_retired: bool = False
    """No instance starts. The record then also pauses everything."""

    def encode(self) -> bytes:
        return msgspec.json.encode(self)

    @classmethod
    def decode(cls, value: bytes) -> "ControlRecord":
        return msgspec.json.decode(value, type=cls)
