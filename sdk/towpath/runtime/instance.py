"""One process of a managed consumer, from its checks at start to its last report."""

import itertools
import math
import os
import re
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial

from confluent_kafka import KafkaException

from towpath.consumer import Consumer
from towpath.definition import Definition
from towpath.errors import SetupError
from towpath.runtime import clients
from towpath.runtime.backfills import Backfills
from towpath.runtime.clock import Clock
from towpath.runtime.control import ControlFollower
from towpath.runtime.environment import Environment
from towpath.runtime.facilities import Facilities
from towpath.runtime.health import Status
from towpath.runtime.member import Member
from towpath.runtime.problems import Problems
from towpath.runtime.publisher import Publisher
from towpath.runtime.rejoins import Rejoins
from towpath.runtime.reporter import Reporter
from towpath.runtime.revision import Revision
from towpath.runtime.signals import Signals, log
from towpath.runtime.stalls import StallWatch
from towpath.runtime.stepping_out import wait_outside
from towpath.runtime.succession import Succession, check_topics, prepare
from towpath.runtime.surroundings import Surroundings
from towpath.runtime.topic_watch import TopicWatch
from towpath.runtime.workers import Workers
from towpath.topics import create_own_topics
from towpath.wire.control import ControlRecord
from towpath.wire.report import Report, State


class Instance:
    """`run` blocks. Every other public member may be used from any thread."""

    def __init__(
        self,
        consumer: Consumer,
        environment: Environment,
        definition: Definition | None = None,
        process: int = 0,
    ) -> None:
        """With a `definition`, it runs alone. Without, it takes one from the control topic."""
        self._consumer, self._environment, self._alone = consumer, environment, definition
        host = re.sub(r"[^a-zA-Z0-9._-]", "-", environment.host)[:200]
        self._static_id = f"{host}-{process}"
        self.name = f"{host}-{os.getpid()}-{secrets.token_hex(3)}"
        self._clock = clock = Clock()
        self._signals = Signals(clock)
        self._problems = Problems(self._signals, clock)
        self._workers = Workers(use_asyncio=consumer.is_async, on_crash=self._crash)
        self._started_at = clock.datetime()
        self._sequence = itertools.count(1)
        self._state: State = "starting"
        self._status = Status(clock.now())
        self._succession: Succession | None = None
        self._around: Surroundings | None = None
        self._backfills: Backfills | None = None
        self._stalls: StallWatch | None = None
        self._rejoins = Rejoins()
        self._error: BaseException | None = None
        self.deadline = math.inf
        """When a stopping process must be gone, whatever it is waiting for."""

    def run(self) -> None:
        """Raises `SetupError` for what a person must fix, and whatever else ended it."""
        with ExitStack() as stack:
            stack.enter_context(closing(self._workers))
            around, succession = self._set_up(stack)
            for hook in self._consumer.hooks["start"]:
                self._workers.start(hook).result()
            self._status, self._around = Status(self._clock.now()), around
            revision = f"{self._consumer.name}, revision {succession.current.number}"
            self._signals.event("started", f"{self.name} runs {revision}.")
            try:
                while self.deadline == math.inf:
                    if around.step_out:
                        wait_outside(around, succession, self._publish)
                    elif fault := self._take_part(succession, around):
                        self._stay_out(fault, succession, around)
                    succession.advance()
            finally:
                self._state = "stopped"
                self._status = Status(self._clock.now(), False, self._status.control_version)
                self._signals.event("stopped", f"{self.name} has stopped.")
            for hook in self._consumer.hooks["stop"]:
                self._workers.start(hook).result()
        if self._error:
            raise self._error

    def stop(self) -> None:
        """Begins the drain. Handlers get most of the grace; the rest is to commit and leave."""
        if self.deadline < math.inf:
            return
        grace = (
            self._revision.definition.shutdown_grace_seconds
            if self._around and self._revision
            else 0
        )
        self._state = "stopping"
        self.deadline = self._clock.now() + grace
        if self._around:
            self._around.stop_by = self.deadline - min(3, grace / 3)

    @property
    def group(self) -> str:
        return self._revision.definition.group_id if self._revision else ""

    @property
    def is_alive(self) -> bool:
        """Whether the poll loop turns. A stuck handler or an outage is no reason to be killed."""
        if self._around is None or self._revision is None:
            return True
        return self._silence() < self._revision.definition.poll_interval_ms / 1000

    @property
    def is_ready(self) -> bool:
        is_stalled = self._stalls is not None and self._stalls.is_stalled
        is_turning = self.is_alive and not is_stalled
        return self._state == "running" and self._status.is_ready and is_turning

    @property
    def has_running_handlers(self) -> bool:
        return not self._workers.are_idle

    def report(self) -> Report:
        events, outcomes = self._signals.unreported()
        status = self._status
        return Report(
            consumer=self._consumer.name,
            instance=self.name,
            sequence=next(self._sequence),
            sent_at=self._clock.datetime(),
            started_at=self._started_at,
            state=self._state,
            revision=self._revision.number if self._revision else 0,
            control_version=status.control_version,
            app_version=self._environment.app_version,
            pauses=status.pauses,
            partitions=status.partitions,
            problems=self._problems.now(),
            counters=self._signals.counters(),
            histograms=self._signals.histograms(),
            gauges=status.gauges,
            events=events,
            outcomes=outcomes,
            backfills=self._backfills.states() if self._backfills else [],
            stepped_out=status.stepped_out,
        )

    @property
    def _revision(self) -> Revision | None:
        return self._succession.current if self._succession else None

    def _set_up(self, stack: ExitStack) -> tuple[Surroundings, Succession]:
        consumer, environment = self._consumer, self._environment
        connection = clients.connection(environment.kafka, self.name)
        publisher = stack.enter_context(closing(Publisher(connection, self._workers.spawn)))
        facilities = Facilities(consumer, environment.database_url, publisher.send)
        stack.callback(facilities.close)
        revision = Revision.of(facilities, self._alone) if self._alone else None
        watch = TopicWatch(connection)
        watch.connect()
        self._stalls = StallWatch(self._silence, self._longest_silence, watch.admin, self._problems)
        duties: dict[str, Callable[[threading.Event], None]] = {"topics": watch.run}
        duties["stalls"] = self._stalls.run
        try:
            if revision:
                record = ControlRecord(consumer=consumer.name, version=0, revision=0, definition={})
                desired: Callable[[], ControlRecord] = lambda: record  # noqa: E731
                check_topics(revision.definition, watch)
                for topic in create_own_topics(watch.admin, revision.definition):
                    log.info("Made the topic %s.", topic, extra={"event": "topic-made"})
                    watch.await_topic(topic)
            else:
                follower = ControlFollower(consumer.name, connection, watch, self._problems)
                stack.callback(follower.close)
                follower.catch_up()
                desired, duties["control"] = follower.latest, follower.run
                revision = prepare(desired(), facilities, watch)
        except KafkaException as error:
            raise SetupError(f"Kafka refuses: {error.args[0].str()}") from error
        reporter = None
        if not self._alone and environment.server:
            reporter = Reporter(environment.server, self._signals, self.report)
            duties["reporter"] = reporter.run
        elif not self._alone:
            log.warning(
                "TOWPATH_URL is not set: this instance sends no reports and confirms no pause."
            )
        around = Surroundings(
            consumer,
            connection,
            self._static_id,
            desired,
            watch,
            self._workers,
            facilities,
            self._signals,
            self._problems,
            self._clock,
        )
        self._backfills = Backfills(around)
        around.backfilling = self._backfills.partitions
        self._succession = Succession(revision, around)  # Before the first report.
        stopped = threading.Event()
        for name, duty in duties.items():
            thread = self._workers.spawn(name, partial(duty, stopped))
            stack.callback(thread.join, 1)
        if reporter:
            stack.callback(lambda: reporter.await_outcomes(self.deadline - self._clock.now()))
        stack.callback(self._signals.news.set)
        stack.callback(stopped.set)
        return around, self._succession

    def _silence(self) -> float:
        """Seconds since the poll loop last turned. The start and stop hooks do not count."""
        is_looping = self._around and self._state != "stopped"
        return self._clock.now() - self._status.at if is_looping else 0

    def _longest_silence(self) -> float:
        """A rebalance may take a whole drain. Beyond that, the loop is stuck as a handler is."""
        assert self._revision
        definition = self._revision.definition
        return definition.shutdown_grace_seconds + definition.limits.stuck_after_seconds

    def _take_part(self, succession: Succession, around: Surroundings) -> str | None:
        """One membership of the group. Says why it ended, if that was nobody's wish."""
        revision, backfills = succession.current, self._backfills
        assert backfills
        member = Member(revision, around)

        def publish(status: Status) -> None:
            backfills.follow(revision, member)
            self._publish(status)

        try:
            member.run(superseded=succession.is_due, publish=publish)
        finally:
            self._status = Status(self._clock.now(), is_ready=bool(around.step_out))
            backfills.wait(revision.definition.shutdown_grace_seconds)
        return member.fault

    def _stay_out(self, fault: str, succession: Succession, around: Surroundings) -> None:
        now = self._clock.now()
        rejoin_at = now + self._rejoins.delay(now)
        while now < rejoin_at and self.deadline == math.inf and not succession.is_due():
            if around.step_out:
                break
            summary = f"The instance keeps leaving its group, because {fault}. It waits to rejoin."
            self._problems.raise_("kafka", summary, about=self._rejoins)
            time.sleep(0.05)
            self._status = Status(now := self._clock.now())
        self._problems.clear("kafka", about=self._rejoins)

    def _publish(self, status: Status) -> None:
        before, self._status = self._status, status
        if self._state == "starting" and self.deadline == math.inf and status.is_ready:
            self._state = "running"
        if _outline(before) != _outline(status):
            self._signals.news.set()

    def _crash(self, error: BaseException) -> None:
        self._error = self._error or error
        self.stop()


def _outline(status: Status) -> object:
    """What the control plane should hear of at once, when it changes."""
    places = [(state.topic, state.partition, state.paused) for state in status.partitions]
    return status.is_ready, status.control_version, status.pauses, places, status.stepped_out
