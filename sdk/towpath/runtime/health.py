"""How a member is doing: its partitions, its gauges, and what its Kafka client complains of."""

import math
import time
from dataclasses import dataclass, field
from typing import Any

import msgspec
from confluent_kafka import KafkaError, Message

from towpath.definition import Definition
from towpath.runtime.assignment import Assignment
from towpath.runtime.commits import Committer
from towpath.runtime.engine import Engine
from towpath.runtime.pauses import Pauses
from towpath.runtime.scheduler import Partition
from towpath.runtime.signals import log
from towpath.runtime.surroundings import Surroundings
from towpath.wire.report import PartitionState

_NAME_IN_USE = KafkaError(KafkaError.UNRELEASED_INSTANCE_ID).str()
_REJOIN_SECONDS = 2
_ADVICE = {
    KafkaError.FENCED_INSTANCE_ID: "Give each process its own TOWPATH_INSTANCE_NAME.",
    KafkaError.INCONSISTENT_GROUP_PROTOCOL: (
        "The group's other members rebalance in another way. Match their `rebalancing`, "
        "or stop them first."
    ),
    KafkaError.INVALID_SESSION_TIMEOUT: "Choose a `sessionTimeoutMs` that the broker allows.",
    KafkaError.GROUP_AUTHORIZATION_FAILED: "The ACL Read on the group {group} is missing.",
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "The ACL Read on the topic {topic} is missing.",
    KafkaError._AUTHENTICATION: "Check the KAFKA_SASL_ settings.",
    KafkaError._ALL_BROKERS_DOWN: "The client keeps trying.",
}


@dataclass(frozen=True)
class Status:
    """A snapshot, for threads that may not touch the consumer."""

    at: float
    is_ready: bool = False
    control_version: int = 0
    pauses: list[int] = field(default_factory=list)
    partitions: list[PartitionState] = field(default_factory=list)
    gauges: dict[str, float] = field(default_factory=dict)
    stepped_out: int | None = None


class _Window(msgspec.Struct):
    avg: int = 0


class _Broker(msgspec.Struct):
    rtt: _Window
    toppars: dict[str, msgspec.Raw]


class _Group(msgspec.Struct):
    state: str = ""
    join_state: str = ""


class _Statistics(msgspec.Struct):
    brokers: dict[str, _Broker]
    cgrp: _Group = msgspec.field(default_factory=_Group)


class Health:
    def __init__(self, definition: Definition, engine: Engine, around: Surroundings) -> None:
        self._definition, self._engine, self._around = definition, engine, around
        self.fatal: str | None = None
        self.rejoin_at = math.inf
        self.idle_seconds = 0.0
        self._measured_at = around.clock.now()
        self._cpu = _cpu_of_other_threads()
        self._rates: dict[str, float] = {}
        self._is_steady = False
        self._complaints: set[int] = set()
        self._silent: dict[Partition, tuple[int | None, float]] = {}

    def on_statistics(self, text: str) -> None:
        statistics = msgspec.json.decode(text, type=_Statistics)
        now, fetchers = self._around.clock.now(), statistics.brokers.values()
        cpu, elapsed = _cpu_of_other_threads(), max(now - self._measured_at, 1e-3)
        self._rates = {
            "cpu_ratio": max(0, cpu - self._cpu) / elapsed,
            "poll_idle_ratio": min(1, self.idle_seconds / elapsed),
            "fetch_seconds": max((b.rtt.avg for b in fetchers if b.toppars), default=0) / 1e6,
        }
        self.idle_seconds, self._measured_at, self._cpu = 0, now, cpu
        if (statistics.cgrp.state, statistics.cgrp.join_state) == ("up", "steady"):
            self._is_steady = True
            self._withdraw_complaints()

    def on_error(self, error: KafkaError, message: "Message[Any, Any] | None" = None) -> None:
        code = error.code()
        topic = (message is not None and message.topic()) or " or ".join(self._definition.topics)
        advice = _ADVICE.get(code, "").format(group=self._definition.group_id, topic=topic)
        summary = f"Kafka: {error.str().rstrip('.')}. {advice}".strip()
        if _NAME_IN_USE in summary:  # The client calls this fatal, and hides its code.
            self._await_name()
        elif error.fatal() or code == KafkaError._FATAL:
            hint = _ADVICE[KafkaError.FENCED_INSTANCE_ID] if "instance" in summary.lower() else ""
            self.fatal = summary if code in _ADVICE else f"{summary} {hint}".strip()
        elif code == KafkaError.INVALID_SESSION_TIMEOUT:
            self.fatal = summary
        elif code == KafkaError._AUTO_OFFSET_RESET and message is not None:
            self._out_of_range(message)
        elif code in _ADVICE:
            self._complaints.add(code)
            self._around.problems.raise_("kafka", summary, about=code)
        else:
            log.info("%s", summary, extra={"event": "kafka"})

    def close(self) -> None:
        self._withdraw_complaints()
        self._around.problems.clear("outage")
        self._around.problems.clear("commits")

    def status(self, assignment: Assignment, committer: Committer, pauses: Pauses) -> Status:
        scheduler, now = self._engine.scheduler, self._around.clock.now()
        ends = self._around.watch.ends
        with self._engine.lock:
            partitions = list(scheduler.partitions.values())
            states = [
                PartitionState(
                    topic=p.source.topic,
                    partition=p.source.partition,
                    committed=committer.committed(p),
                    lag=_lag(p, ends.get(p.source.address)),
                    in_flight=len(p.offsets),
                    paused=pauses.is_paused(p),
                )
                for p in partitions
            ]
            gauges = {
                "assigned_partitions": len(partitions),
                "in_flight_records": scheduler.unsettled,
                "in_flight_bytes": sum(p.offsets.bytes for p in partitions),
                "busy_workers": len(scheduler.running),
                "breaker_open": int(self._engine.breaker.is_open),
            }
            confirmed = pauses.confirmed()
        self._watch_fetching(partitions, states, now)
        self._watch_topics()
        self._watch_commits(committer, now)
        if assignment.has_joined or self._is_steady:
            self._around.problems.clear("kafka", about=_NAME_IN_USE)
        is_ready = (assignment.has_joined or self._is_steady) and not self._complaints
        return Status(
            now,
            is_ready,
            pauses.version,
            confirmed,
            states,
            gauges | self._rates | self._engine.gauges,
        )

    def _await_name(self) -> None:
        """Under KIP-848, a static member that crashed keeps its name until its session expires."""
        summary = (
            "Another member of the group has this instance's name, so it waits. If that one has "
            "not just crashed, give each process its own TOWPATH_INSTANCE_NAME."
        )
        self._around.problems.raise_("kafka", summary, about=_NAME_IN_USE)
        self.rejoin_at = min(self.rejoin_at, self._around.clock.now() + _REJOIN_SECONDS)

    def _withdraw_complaints(self) -> None:
        while self._complaints:
            self._around.problems.clear("kafka", about=self._complaints.pop())

    def _out_of_range(self, message: "Message[Any, Any]") -> None:
        address, offset = (message.topic() or "", message.partition() or 0), message.offset()
        if partition := self._engine.scheduler.partitions.get(address):
            offset = offset if offset is not None and offset >= 0 else None
            cause = (
                "has no committed offset, and `autoOffsetReset` is none"
                if offset is None
                else f"no longer has offset {offset}: records were deleted before they were read"
            )
            summary = f"{partition.source} {cause}. It holds until the group's offset is reset."
            self._around.problems.raise_("out-of-range", summary, address, offset=offset)

    def _watch_fetching(
        self, partitions: list[Partition], states: list[PartitionState], now: float
    ) -> None:
        """A partition with records to read, nothing in hand and no reason to wait should move."""
        silent = {}
        for partition, state in zip(partitions, states, strict=True):
            if state.lag and not (state.in_flight or partition.holds):
                position, since = self._silent.get(partition, (partition.offsets.next, now))
                if position == partition.offsets.next:
                    silent[partition] = (position, since)
        for partition in self._silent.keys() - silent.keys():
            self._around.problems.clear("fetch", partition.source.address)
        self._silent, limit = silent, self._definition.limits.stuck_after_seconds
        for partition, (position, since) in silent.items():
            if now - since > limit:
                source = partition.source
                summary = f"{source} has records to read, but none has come for {limit:g} s."
                self._around.problems.raise_("fetch", summary, source.address, offset=position)

    def _watch_commits(self, committer: Committer, now: float) -> None:
        limit = self._definition.limits.stuck_after_seconds
        if committer.failing_seconds(now) <= limit:
            self._around.problems.clear("commits")
            return
        summary = (
            f"Commits have been failing for over {limit:g} s ({committer.latest_error}). Until one "
            "succeeds, a restart or a rebalance repeats all that was handled since."
        )
        self._around.problems.raise_("commits", summary)

    def _watch_topics(self) -> None:
        for name in self._definition.subscribed_topics:
            if self._around.watch.topics[name]:
                self._around.problems.clear("kafka", about=name)
            else:
                summary = f"The topic {name} does not exist, or the ACL Read on it is missing."
                self._around.problems.raise_("kafka", summary, about=name)


def _cpu_of_other_threads() -> float:
    """Called on the poll thread, this is nearly all the handlers'."""
    return time.process_time() - time.thread_time()


def _lag(partition: Partition, end: int | None) -> int | None:
    offsets = partition.offsets
    end = end if offsets.end is None else offsets.end
    if end is None or (first := offsets.committable) is None:
        return None
    return max(end, offsets.next or 0) - first
