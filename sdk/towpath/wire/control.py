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
    is_retired: bool = False
    """No instance starts. The record then also pauses everything."""

    def encode(self) -> bytes:
        return msgspec.json.encode(self)

    @classmethod
    def decode(cls, value: bytes) -> "ControlRecord":
        return msgspec.json.decode(value, type=cls)
