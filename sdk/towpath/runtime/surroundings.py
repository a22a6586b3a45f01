"""What the parts of an instance share, and what outlives any one membership of the group."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from towpath.consumer import Consumer
from towpath.runtime.clients import Settings
from towpath.runtime.clock import Clock
from towpath.runtime.facilities import Facilities
from towpath.runtime.problems import Problems
from towpath.runtime.scheduler import Partition
from towpath.runtime.signals import Signals
from towpath.runtime.topic_watch import TopicWatch
from towpath.runtime.workers import Workers
from towpath.wire.control import ControlRecord, StepOut


@dataclass
class Surroundings:
    consumer: Consumer
    connection: Settings
    static_id: str
    desired: Callable[[], ControlRecord]
    watch: TopicWatch
    workers: Workers
    facilities: Facilities
    signals: Signals
    problems: Problems
    clock: Clock
    abandoned: list[Partition] = field(default_factory=list)
    """Given up with a handler still running. If one comes back, it waits for that handler."""
    stop_by: float = math.inf
    """When a stopping process must have left its group."""
    backfilling: Callable[[], list[Partition]] = list
    """The partitions that backfills have in this process. A pause waits for them too."""

    @property
    def step_out(self) -> StepOut | None:
        """The request to stay out of the group, while one holds."""
        request = self.desired().step_out
        return request if request and self.clock.datetime() < request.until else None
