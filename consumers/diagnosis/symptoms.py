"""All that a diagnosis looks at, at one moment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from consumers.lag.readings import Reading
from towpath.wire.report import Problem

Place = tuple[str, int]


@dataclass(frozen=True, kw_only=True)
class Work:
    """What a managed consumer's instances have just done. Rates are a second, over all of them."""

    settled: float = 0
    retries: float = 0
    outages: float = 0
    failed_commits: int = 0
    handler_ms: float | None = None
    """The mean for a record."""
    busy: float = 0
    """The mean number of handler calls that were running."""
    cpu: float = 0
    """The share of a core that handlers used, in the instance that used most."""
    poll_idle: float = 0
    fetch_seconds: float = 0
    unsettled: Mapping[Place, int] = field(default_factory=dict)
    """Each partition's lag as its owner sees it, whether or not that has been committed."""
    in_flight: Mapping[Place, int] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Usual:
    """The medians from when the consumer was keeping up. None if it has not been seen to."""

    arriving: float | None = None
    handler_ms: float | None = None


@dataclass(frozen=True, kw_only=True)
class Symptoms:
    limit: float
    """The lag, in seconds, beyond which the consumer is behind."""
    readings: Sequence[Reading]
    members: Sequence[str]
    rebalances: int = 0
    """In the last five minutes."""
    pause: str | None = None
    """A sentence about the pause that ends first."""
    paused: frozenset[Place] = frozenset()
    reset: str | None = None
    """A sentence, while a reset is why the members are gone or going."""
    rereading: frozenset[Place] = frozenset()
    """The partitions that a reset moved back, until they are where they were."""
    problems: Sequence[Problem] = ()
    parked: tuple[int, int] = (0, 0)
    """Keys, and records."""
    retrying: float = 0
    """For an observed consumer, the records a second that come to its retry topics."""
    work: Work | None = None
    usual: Usual = Usual()
    declared_ms: float | None = None
    is_managed: bool = False

    @cached_property
    def active(self) -> list[Reading]:
        return [r for r in self.readings if (r.topic, r.partition) not in self.paused]

    @cached_property
    def late(self) -> list[Reading]:
        """The latest first."""
        late = (reading for reading in self.active if reading.lag and reading.waited > self.limit)
        return sorted(late, key=lambda reading: -reading.waited)

    @property
    def lag(self) -> int:
        return sum(reading.lag or 0 for reading in self.active)

    @property
    def arriving(self) -> float:
        return sum(reading.arriving or 0 for reading in self.active)

    @property
    def leaving(self) -> float:
        return sum(reading.leaving or 0 for reading in self.active)

    def problem(self, *kinds: str) -> Problem | None:
        return next((problem for problem in self.problems if problem.kind in kinds), None)
