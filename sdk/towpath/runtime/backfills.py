"""Runs the backfills that the control record names, each on a thread beside the live member."""

import math
import threading
import time
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import cast

from towpath.consumer import Consumer
from towpath.errors import SetupError
from towpath.runtime.accounting import describe
from towpath.runtime.backfill_member import BackfillMember
from towpath.runtime.health import Status
from towpath.runtime.member import Member
from towpath.runtime.problems import Problems
from towpath.runtime.rejoins import Rejoins
from towpath.runtime.revision import Revision
from towpath.runtime.scheduler import Partition
from towpath.runtime.signals import Signals
from towpath.runtime.surroundings import Surroundings
from towpath.wire.control import Backfill
from towpath.wire.report import BackfillState, Outcome

_TICK = 0.05
_TO_LEAVE = 1


class Backfills:
    """They borrow the live member's workers, so they leave their groups whenever it leaves its own.
    The live loop's thread steers them; any thread may read them."""

    def __init__(self, around: Surroundings) -> None:
        self._around = around
        self._runs: dict[int, _Run] = {}  # Replaced whole, never changed.

    def follow(self, revision: Revision, host: Member) -> None:
        named = {backfill.id: backfill for backfill in self._around.desired().backfills}
        if not (named or self._runs):
            return
        runs = {n: run for n, run in self._runs.items() if n in named or not run.is_over}
        new = {n: _Run(backfill, self._around) for n, backfill in named.items() if n not in runs}
        self._runs = runs | new
        for number in named:
            self._runs[number].keep_going(revision, host)

    def wait(self, seconds: float) -> None:
        """For them to have left, once their host has begun to."""
        around = self._around
        deadline = min(around.clock.now() + seconds, around.stop_by + _TO_LEAVE)
        for run in self._runs.values():
            run.join(max(0, deadline - around.clock.now()))

    def partitions(self) -> list[Partition]:
        """The caller holds the live engine's lock."""
        return [partition for run in self._runs.values() for partition in run.partitions()]

    def states(self) -> list[BackfillState]:
        return [run.state() for run in self._runs.values()]


class _Run:
    """One backfill in this process. Its trouble is its own: none of it stops the live member."""

    def __init__(self, backfill: Backfill, live: Surroundings) -> None:
        self._backfill, self._live = backfill, live
        signals = Signals(live.clock, part_of=(live.signals, f"Backfill {backfill.id}"))
        client_id = f"{live.connection['client.id']}.backfill-{backfill.id}"
        self._around = replace(
            live,
            consumer=Consumer(live.consumer.name),  # Hooks follow the live assignment alone.
            connection=live.connection | {"client.id": client_id},
            signals=signals,
            problems=Problems(signals, live.clock),
            abandoned=[],
            backfilling=list,
        )
        self._thread: threading.Thread | None = None
        self._member: BackfillMember | None = None
        self._status = Status(live.clock.now())
        self._was_paused = False
        self._rejoins = Rejoins()

    def keep_going(self, revision: Revision, host: Member) -> None:
        if not (self._is_running or self._must_leave(host)):
            duty = partial(self._run, revision, host)
            self._thread = self._live.workers.spawn(f"backfill-{self._backfill.id}", duty)

    def join(self, seconds: float) -> None:
        if self._thread:
            self._thread.join(seconds)

    @property
    def is_over(self) -> bool:
        return not (self._is_running or any(p.running for p in self._around.abandoned))

    def partitions(self) -> list[Partition]:
        member = self._member
        owned = list(member.engine.scheduler.partitions.values()) if member else []
        return owned + [partition for partition in self._around.abandoned if partition.running]

    def state(self) -> BackfillState:
        counts: Counter[Outcome] = Counter()
        totals: Counter[str] = Counter()
        for counter in self._around.signals.counters():
            totals[counter.name] += counter.value
            if counter.name == "records_processed":
                counts[cast("Outcome", counter.labels["outcome"])] += counter.value
        spans = {span.address for span in self._backfill.spans}
        return BackfillState(
            id=self._backfill.id,
            paused=self._is_paused(),
            counts=dict(counts),
            missing=totals["offsets_missing"],
            early=totals["sequence_gaps"],
            partitions=[p for p in self._status.partitions if (p.topic, p.partition) in spans],
            problems=self._around.problems.now(),
        )

    @property
    def _is_running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def _named(self) -> Backfill | None:
        return next((b for b in self._live.desired().backfills if b.id == self._backfill.id), None)

    def _is_paused(self) -> bool:
        named = self._named()
        return bool(named and named.paused) and all(
            "backfill-paused" in partition.holds and not partition.running
            for partition in self.partitions()
        )

    def _must_leave(self, host: Member) -> bool:
        is_wanted = self._named() and not self._live.step_out and self._live.stop_by == math.inf
        return host.is_leaving or not is_wanted

    def _run(self, revision: Revision, host: Member) -> None:
        clock, problems = self._live.clock, self._around.problems
        while not self._must_leave(host):
            fault = self._take_part(revision, host)
            rejoin_at = clock.now() + (self._rejoins.delay(clock.now()) if fault else 0)
            while clock.now() < rejoin_at and not self._must_leave(host):
                problems.raise_("kafka", f"It is held up: {fault}", about=self)
                time.sleep(_TICK)
            problems.clear("kafka", about=self)

    def _take_part(self, revision: Revision, host: Member) -> str | None:
        """Says why it ended, if that was nobody's wish."""
        try:
            _check(self._backfill, revision)
            self._member = member = BackfillMember(
                self._backfill, revision, self._around, host.engine
            )
            member.run(superseded=partial(self._must_leave, host), publish=self._publish)
        except Exception as error:
            return str(error) if isinstance(error, SetupError) else f"{describe(error)}."
        finally:
            self._member = None
            self._publish(Status(self._live.clock.now()))
        return member.fault and f"{member.fault}."

    def _publish(self, status: Status) -> None:
        self._around.stop_by = self._live.stop_by
        before, self._status = self._status, status
        outline = [(p.topic, p.partition, p.lag == 0) for p in status.partitions]
        was = [(p.topic, p.partition, p.lag == 0) for p in before.partitions]
        is_paused = self._is_paused()
        if outline != was or is_paused != self._was_paused:
            self._live.signals.news.set()
        self._was_paused = is_paused


def _check(backfill: Backfill, revision: Revision) -> None:
    definition = revision.definition
    if backfill.group_id == definition.group_id:
        raise SetupError("it names the live group, whose offsets are not its to move.")
    if not backfill.spans or any(span.topic not in definition.topics for span in backfill.spans):
        raise SetupError(f"revision {revision.number} does not read the topics that it names.")
