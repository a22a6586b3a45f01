"""Facts from outside the definition. None always means that nobody could look."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime


@dataclass(frozen=True)
class TopicFacts:
    partitions: int
    records: int | None = None
    """Offsets between the starts and the ends of its partitions."""
    retention_ms: int | None = None
    """-1 is for ever."""
    max_message_bytes: int | None = None
    is_compacted: bool | None = None


@dataclass(frozen=True)
class GroupFacts:
    committed_topics: Collection[str] = ()
    """Those on which it has an offset. A group that does not exist has none."""
    assigned_topics: Collection[str] = ()
    """Those that its members are reading now."""
    members: int = 0


@dataclass(frozen=True)
class Telemetry:
    """Measured over about the last hour."""

    handler_p99_ms: tuple[float, float] | None = None
    """The bounds of the histogram bucket that holds it. None with too few records to say."""
    rebalances: int | None = None
    arrivals: Mapping[str, Collection[int]] | None = None
    """For each source topic, how many records came to each of its partitions."""
    outdated_instances: Collection[str] | None = None
    """Live instances that have had time to take up the approved revision, and have not."""


@dataclass(frozen=True)
class Waiver:
    reason: str
    until: datetime
    has_expired: bool = False


@dataclass(frozen=True)
class Evidence:
    topics: Mapping[str, TopicFacts] | None = None
    """The cluster's topics. It may leave out those that the definition does not name."""
    group: GroupFacts | None = None
    telemetry: Telemetry = Telemetry()
    waivers: Mapping[str, Waiver] = field(default_factory=dict)
    """By rule."""
