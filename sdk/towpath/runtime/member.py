"""One membership of the group: the loop of the one thread that owns the Kafka consumer."""

import math
import threading
import time
from collections.abc import Callable
from itertools import groupby
from typing import Any

from confluent_kafka import Consumer, KafkaError, Message

from towpath.errors import SetupError
from towpath.runtime import clients
from towpath.runtime.assignment import Assignment
from towpath.runtime.backpressure import Backpressure
from towpath.runtime.commits import Committer
from towpath.runtime.engine import Engine
from towpath.runtime.forwarder import Forwarder
from towpath.runtime.health import Health, Status
from towpath.runtime.keeper import Keeper
from towpath.runtime.pauses import Pauses
from towpath.runtime.record import Address
from towpath.runtime.revision import Revision
from towpath.runtime.signals import log
from towpath.runtime.surroundings import Surroundings

_TICK = 0.05
_BRIEF = 0.002
Messages = list["Message[Any, Any]"]


class Member:
    _assignment_type = Assignment

    def __init__(
        self, revision: Revision, around: Surroundings, host: Engine | None = None
    ) -> None:
        self._around, self._is_live = around, host is None
        self._definition = definition = revision.definition
        around.watch.isolation = definition.isolation_level
        known = around.watch.topics
        self._topics = {name: t for name in definition.subscribed_topics if (t := known[name])}
        self._forwarder = Forwarder(around.connection, around.problems)
        self.engine = engine = Engine(
            definition,
            revision.pipeline,
            submit=around.workers.submit,
            forward=self._forwarder.send,
            signals=around.signals,
            problems=around.problems,
            clock=around.clock,
            host=host,
        )
        self._health = Health(definition, engine, around)
        callbacks = {
            "on_commit": lambda error, results: self._committer.on_commit(error, results),
            "stats_cb": self._health.on_statistics,
            "error_cb": self._health.on_error,
        }
        settings = self._settings()
        self._consumer = clients.open_client(Consumer, around.connection | settings | callbacks)
        self._committer: Committer = Committer(self._consumer, definition, engine, around)
        self._assignment = self._assignment_type(
            self._consumer, revision, self._topics, engine, self._committer, around
        )
        self._pauses = Pauses(engine, around)
        self._backpressure = Backpressure(definition.limits)
        self._is_flowing = False

    def run(self, *, superseded: Callable[[], bool], publish: Callable[[Status], None]) -> None:
        """Consumes until the process stops or must join anew, then drains, commits and leaves."""
        around, assignment = self._around, self._assignment
        around.workers.spawn("forwarder", lambda: self._forwarder.run(self.engine))
        left = threading.Event()
        if self._definition.needs_tables and self._is_live:
            database = around.facilities.plain_database
            keeper = Keeper(self._definition, database, self.engine, around.problems, around.clock)
            around.workers.spawn("keeper", lambda: keeper.run(left))
        next_look = 0.0
        try:
            assignment.subscribe()
            while not self._has_left():
                self._step()
                if (now := around.clock.now()) >= next_look:
                    next_look = now + _TICK
                    publish(self._health.status(assignment, self._committer, self._pauses))
                    if why := self._why_leave(superseded):
                        self._begin_leaving(why)
            if around.step_out:
                assignment.release_name()
        except BaseException as error:
            assignment.error = error  # The position may be past records that were never admitted.
            assignment.drain_by = 0
        self._consumer.close()
        self._forwarder.close()
        self.engine.close()
        left.set()
        self._health.close()
        if assignment.error:
            raise assignment.error

    @property
    def fault(self) -> str | None:
        """What makes it join anew, if that is nobody's wish."""
        return self._assignment.rejoin_because or self._committer.rejoin_because

    @property
    def is_leaving(self) -> bool:
        return self._assignment.drain_by < math.inf

    def _settings(self) -> clients.Settings:
        return clients.member_settings(self._definition, self._around.static_id)

    def _obey(self) -> None:
        self._pauses.apply()

    def _step(self) -> None:
        self._committer.step()
        self._obey()
        wait = min(max(self.engine.tick(), 0), _TICK)
        room, partitions = self._room(), self._assignment.owned.values()
        unwanted = {
            partition.source.address
            for partition in partitions
            if partition.holds
            or partition in self._backpressure.throttled
            or partition.offsets.is_complete
        }
        self._assignment.fetch_all_but(unwanted)
        if self._committer.is_synchronous and any(
            p.running or p.forwarding or (p.window and p.window.uncommitted) for p in partitions
        ):
            self.engine.progress.wait(_BRIEF)
            self.engine.progress.clear()
            wait = 0
        if room:
            self._fetch(room, wait)
        else:
            time.sleep(min(wait, _BRIEF))
            if self._committer.is_waiting:
                self._fetch(1, 0)  # Only a consumer call serves the commit's answer.
        if self._assignment.error:
            raise self._assignment.error
        if self._health.fatal:
            raise SetupError(self._health.fatal)

    def _room(self) -> int:
        scheduler, now = self.engine.scheduler, self._around.clock.now()
        with self.engine.lock:
            partitions, idle = scheduler.partitions.values(), scheduler.has_idle_worker
            return self._backpressure.room(partitions, now, workers_idle=idle)

    def _fetch(self, room: int, wait: float) -> None:
        """`consume` sits out its whole timeout unless it is filled, so only `poll` is let wait."""
        self._assignment.taken.clear()
        if self._is_flowing or not wait:
            messages = self._consumer.consume(room, 0)
            self._is_flowing = bool(messages)
            if len(messages) == room:  # It filled, perhaps before the client could purge it.
                for address in self._assignment.taken:
                    self._assignment.taint(address)
            self._admit(messages)
            return
        began = self._around.clock.now()
        message = self._consumer.poll(wait)
        self._health.idle_seconds += self._around.clock.now() - began
        if message is not None:
            self._assignment.taken.clear()  # A lone message is of the assignment as it is now.
            self._is_flowing = True
            self._admit([message])
            if room := self._room():  # Now, so that its neighbours can join its batch.
                self._fetch(room, 0)

    def _admit(self, messages: Messages) -> None:
        if any(map(Message.error, messages)):
            for message in messages:
                if error := message.error():
                    self._on_error(message, error)
            messages = [message for message in messages if not message.error()]
        for number, same_number in groupby(messages, Message.partition):
            for topic, run in groupby(same_number, Message.topic):
                self._admit_run((topic or "", number or 0), list(run))

    def _admit_run(self, address: Address, run: Messages) -> None:
        partition = self._assignment.owned.get(address)
        if partition is None or address in self._assignment.taken:
            self._assignment.taint(address)
            return
        self.engine.admit(partition, run)
        self._backpressure.latest_size = len(run[-1])
        self._committer.saw_epoch(partition, run[-1].offset() or 0, run[-1].leader_epoch())

    def _on_error(self, message: "Message[Any, Any]", error: KafkaError) -> None:
        offset = message.offset()
        out_of_range = error.code() == KafkaError._AUTO_OFFSET_RESET and offset is not None
        if out_of_range and self._definition.loss_tolerable:
            self._assignment.rejoin_because = "an offset is out of range"
        else:
            self._health.on_error(error, message)

    def _why_leave(self, superseded: Callable[[], bool]) -> str | None:
        if self.is_leaving:
            return None
        if self._around.stop_by < math.inf:
            return "the process is stopping"
        if self._around.step_out:
            return "the group's offsets are to be reset"
        if superseded():
            return "a new revision is approved" if self._is_live else "a backfill ends here"
        if self._around.clock.now() >= self._health.rejoin_at:
            return "its name was not free"
        for name in self._definition.subscribed_topics:
            before, now = self._topics.get(name), self._around.watch.topics[name]
            if now and now != before:
                return f"the topic {name} is new, or has new partitions"
        return self.fault

    def _begin_leaving(self, why: str) -> None:
        """Polling goes on during the drain, so that the group's other members are not held up."""
        log.info("Draining, because %s.", why, extra={"event": "drain"})
        now = self._around.clock.now()
        self._assignment.drain_by = now + self._definition.shutdown_grace_seconds
        for partition in self._assignment.owned.values():
            self.engine.hold(partition, "leaving")

    def _has_left(self) -> bool:
        if not self.is_leaving:
            return False
        if self._around.clock.now() >= min(self._assignment.drain_by, self._around.stop_by):
            return True
        partitions = list(self._assignment.owned.values())
        if self._committer.rejoin_because:
            return True  # Nothing more can be committed.
        if self._committer.is_waiting or not all(p.is_drained for p in partitions):
            return False
        # Revoke hooks may have to flush first; closing the consumer runs them, and then commits.
        return bool(self._around.consumer.hooks["revoke"]) or self._committer.commit(
            partitions, wait=True
        )
