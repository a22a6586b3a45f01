"""Gains and gives up partitions, and says which of them the client fetches."""

from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import groupby
from typing import Any, Literal

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from towpath.consumer import Moment
from towpath.runtime.accounting import describe
from towpath.runtime.commits import Committer
from towpath.runtime.engine import Engine
from towpath.runtime.record import Address
from towpath.runtime.revision import Revision
from towpath.runtime.scheduler import Partition
from towpath.runtime.signals import log
from towpath.runtime.starts import Start, find_starts
from towpath.runtime.surroundings import Surroundings
from towpath.runtime.topic_watch import Topic
from towpath.topics import leading_partition

_LEAVE_SECONDS = 5


class HookFailed(Exception):
    """An application's hook raised or hung, so its state cannot be trusted."""


class Assignment:
    """The callbacks run inside the consumer's own calls. They never raise: that would discard the
    records collected so far, with the position already past them."""

    def __init__(
        self,
        consumer: Consumer,
        revision: Revision,
        topics: Mapping[str, Topic],
        engine: Engine,
        committer: Committer,
        around: Surroundings,
    ) -> None:
        self._consumer, self._revision, self._definition = consumer, revision, revision.definition
        self._topics, self._engine, self._committer = topics, engine, committer
        self._around = around
        self.owned = engine.scheduler.partitions
        self.has_joined = False
        self.taken: set[Address] = set()
        """Given up during the consumer call that is under way."""
        self._followers: set[Address] = set()  # Of retry and replay topics, as the client has them.
        self._paused: set[Address] = set()
        self._rebalancing_since: float | None = around.clock.now()
        self.rejoin_because: str | None = None
        self.error: BaseException | None = None
        self.drain_by = float("inf")

    def subscribe(self) -> None:
        self._consumer.subscribe(
            list(self._definition.topics),
            on_assign=self._guarded(self._assign),
            on_revoke=self._guarded(lambda addresses: self._revoke(addresses, lost=False)),
            on_lost=self._guarded(lambda addresses: self._revoke(addresses, lost=True)),
        )

    def release_name(self) -> None:
        """A static member that only closes keeps its place until its session expires. In a classic
        group it can give it up, if it goes on polling until the coordinator has heard."""
        definition, around = self._definition, self._around
        if not definition.static_membership or definition.rebalancing == "kip-848":
            return
        self._consumer.unsubscribe()
        deadline = around.clock.now() + _LEAVE_SECONDS
        while around.clock.now() < min(deadline, around.stop_by):
            self._consumer.poll(0.05)
            if not around.watch.is_member(definition.group_id, around.connection["client.id"]):
                return

    def taint(self, address: Address) -> None:
        """The client may have collected records or markers of an assignment that has ended, which
        moves its position for that partition. Only a new client can be trusted with it again."""
        if partition := self.owned.get(address):
            self._forget(partition)
            self.rejoin_because = f"{partition.source} came back during one poll"

    def fetch_all_but(self, unwanted: set[Address]) -> None:
        if pause := unwanted - self._paused:
            self._consumer.pause(_entries(pause))
        if resume := self._paused - unwanted:
            self._consumer.resume(_entries(resume))
        self._paused = unwanted

    def _guarded(self, callback: Callable[[list[Address]], None]) -> Callable[[Any, Any], None]:
        def guarded(_: Consumer, entries: list[TopicPartition]) -> None:
            try:
                callback([(entry.topic, entry.partition) for entry in entries])
            except BaseException as error:
                self.error = self.error or error

        return guarded

    def _assign(self, addresses: list[Address]) -> None:
        """If this returns early, the binding assigns by itself, and what arrives is ignored."""
        around = self._around
        self.has_joined = True
        if self.error or self.rejoin_because or self.drain_by < float("inf"):
            return
        # A position that outlived its assignment would be resumed from, and committed.
        positions = self._consumer.position(_entries([*addresses, *self._following(addresses)]))
        if any(position.offset >= 0 for position in positions):
            self.rejoin_because = "a partition came back that the client cannot be trusted with"
            return
        if addresses:
            try:
                self._take(addresses)
            except KafkaException as error:
                self.rejoin_because = f"the first offsets are unknown ({error.args[0].name()})"
                return
        if addresses or self._rebalancing_since is not None:
            since, self._rebalancing_since = self._rebalancing_since, None
            seconds = None if since is None else around.clock.now() - since
            around.signals.count("rebalances")
            around.signals.event("assigned", f"Assigned {_listed(addresses)}.", addresses, seconds)

    def _following(self, addresses: Collection[Address]) -> list[Address]:
        """The partitions of retry and replay topics that go with these."""
        definition = self._definition
        first = self._topics.get(definition.topics[0])
        return [
            (name, number)
            for name, topic in self._topics.items()
            if first and name not in definition.topics
            for number in range(topic.partitions)
            if leading_partition(definition, number, first.partitions) in addresses
        ]

    def _take(self, assigned: list[Address]) -> None:
        followers = self._following(assigned)
        if not self._topics.keys() >= {topic for topic, _ in assigned}:
            raise KafkaException(KafkaError(KafkaError.UNKNOWN_TOPIC_ID))  # It is brand new.
        starts = self._find_starts(assigned + followers)
        self._run_hooks("assign", assigned)
        entries = [
            TopicPartition(*address)
            if offset is None
            else TopicPartition(*address, offset, "", epoch)
            for address, (offset, _, epoch, _) in starts.items()
        ]
        if self._definition.rebalancing == "eager":
            self._consumer.assign(entries)
        else:
            self._consumer.incremental_assign(entries)
        self._followers.update(followers)
        for address, start in starts.items():
            source = self._revision.source(address[0], self._topics[address[0]].id, address[1])
            first = None if start.offset is None or start.offset < 0 else start.offset
            partition = self._engine.assign(source, first, start.end)
            self._engine.hold(partition, "new")  # Until the member has applied the pauses.
            self._committer.track(partition, start.committed)
        self._watch_ends()

    def _find_starts(self, addresses: list[Address]) -> dict[Address, Start]:
        around = self._around
        return find_starts(
            addresses, self._consumer, self._definition, self._topics, around.watch, around.signals
        )

    def _watch_ends(self) -> None:
        self._around.watch.wanted_ends = list(self.owned)

    def _revoke(self, revoked: list[Address], *, lost: bool) -> None:
        addresses = {*revoked, *self._followers.intersection(self._following(revoked))}
        self._followers -= addresses
        self.taken |= addresses
        try:
            if partitions := [self.owned[address] for address in addresses & self.owned.keys()]:
                self._give_up(partitions, [a for a in revoked if a in self.owned], lost=lost)
        finally:
            self.fetch_all_but(self._paused - addresses)  # A pause outlives ownership.
            if self._definition.rebalancing != "eager":
                self._consumer.incremental_unassign(_entries(addresses))

    def _give_up(
        self, partitions: list[Partition], addresses: list[Address], *, lost: bool
    ) -> None:
        around, began = self._around, self._around.clock.now()
        if self._definition.rebalancing != "kip-848":  # There, no assignment need follow.
            self._rebalancing_since = self._rebalancing_since or began
        try:
            for partition in partitions:
                self._engine.hold(partition, "revoked")
            if not lost:
                self._drain(partitions)
            self._run_hooks("revoke", addresses, lost)
            if not (lost or self.error):
                self._committer.commit(partitions, wait=True)
        finally:
            for partition in partitions:
                self._forget(partition)
        kind: Literal["lost", "revoked"] = "lost" if lost else "revoked"
        summary = f"{'Lost' if lost else 'Gave up'} {_listed(addresses)}."
        around.signals.event(kind, summary, addresses, around.clock.now() - began)

    @property
    def patience(self) -> float:
        """How long the group can be kept waiting."""
        definition = self._definition
        return min(definition.shutdown_grace_seconds, definition.poll_interval_ms / 1000 * 0.6)

    def _drain(self, partitions: Collection[Partition]) -> None:
        around = self._around
        deadline = min(around.clock.now() + self.patience, self.drain_by)
        while busy := [str(p.source) for p in partitions if not p.is_drained]:
            if around.clock.now() >= min(deadline, around.stop_by):
                cause = "shutdown" if around.stop_by < float("inf") else "rebalance"
                around.signals.count("drain_timeouts", cause)
                message = "%s did not drain in time. What is unfinished will be delivered again."
                log.warning(message, ", ".join(busy), extra={"event": "drain-timeout"})
                return
            self._engine.progress.wait(0.02)
            self._engine.progress.clear()

    def _forget(self, partition: Partition) -> None:
        self._engine.hold(partition, "revoked")
        if partition.running:  # First, so that a pause never finds it in neither place.
            self._around.abandoned.append(partition)
        self._engine.remove(partition)
        self._committer.forget(partition)
        self._watch_ends()

    def _run_hooks(self, moment: Moment, addresses: list[Address], *more: Any) -> None:
        for hook in self._around.consumer.hooks[moment]:
            try:
                self._around.workers.start(hook, sorted(addresses), *more).result(self.patience)
            except Exception as error:
                raise HookFailed(f"An `on_{moment}` hook failed: {describe(error)}.") from error


def _entries(addresses: Iterable[Address]) -> list[TopicPartition]:
    return [TopicPartition(*address) for address in addresses]


def _listed(addresses: Iterable[Address]) -> str:
    topics = groupby(sorted(addresses), key=lambda address: address[0])
    parts = (f"{topic}[{','.join(str(p) for _, p in group)}]" for topic, group in topics)
    return ", ".join(parts) or "no new partitions"
