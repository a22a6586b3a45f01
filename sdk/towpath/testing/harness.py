"""Sends records to a consumer, and shows what became of them."""

import secrets
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

from msgspec.structs import replace

from towpath.consumer import Consumer
from towpath.definition import Definition
from towpath.errors import SetupError
from towpath.files import definition_named
from towpath.runtime.copies import Parcel
from towpath.runtime.facilities import database_at, set_up
from towpath.runtime.outbox import Outgoing, as_bytes, as_headers
from towpath.runtime.signals import Signals
from towpath.stores import schema
from towpath.testing.fuse import Fuse
from towpath.testing.process import Process, World
from towpath.wire.control import Skip
from towpath.wire.headers import Headers, Stamp, without_stamp
from towpath.wire.report import Problem


class DeadLetter(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: Headers
    reason: str
    attempts: int
    error: BaseException
    origin: Stamp

    @classmethod
    def of(cls, parcel: Parcel) -> Self:
        record, error = parcel.record, parcel.error
        own = without_stamp(record.raw_headers())
        return cls(
            record.key, record.value, own, parcel.reason, record.failures, error, record.origin
        )


class Harness:
    """Use it in a `with` block. Retries and probes take no real time.

    The database, if the definition needs one, is real: the consumer's own, or `database_url`. The
    harness makes the runtime's tables in it, and keeps its rows there under a name of its own.
    """

    def __init__(
        self,
        consumer: Consumer,
        definition: str | PathLike[str] | Mapping[str, Any] | Definition,
        *,
        database_url: str | None = None,
    ) -> None:
        given = _read(consumer, definition)
        self._database = consumer.database or (database_at(database_url) if database_url else None)
        if given.needs_tables:
            if self._database is None:
                raise SetupError("This definition needs PostgreSQL. Pass a test `database_url`.")
            set_up(schema.migrate(self._database))
        self._definition = given.model_copy(update={"name": f"test-{secrets.token_hex(8)}"})
        self._consumer = consumer
        self._sent: list[tuple[Outgoing, int]] = []
        self._process: Process | None = None
        self._begin()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.restart()
        self._forget()

    def send(
        self,
        value: Any,
        *,
        key: bytes | str | None = None,
        headers: Mapping[str, bytes | str | None] | Iterable[tuple[str, bytes | str | None]] = (),
        topic: str | None = None,
        partition: int = 0,
    ) -> None:
        """Adds a record to a topic, by default the first. A value that is not bytes, text or None
        is sent as JSON."""
        topics = self._definition.topics
        if topic not in (None, *topics):
            raise ValueError(f"The consumer reads {', '.join(topics)}, not {topic}.")
        record = Outgoing(topic or topics[0], as_bytes(key), as_bytes(value), as_headers(headers))
        self._sent.append((record, partition))
        self._world.append(record, partition)

    def run(self, *, seconds: float | None = None) -> None:
        """Consumes until every record is settled, or that many pretended seconds have passed: by
        default, two minutes more than all the records' retries could take."""
        if seconds is None:
            policy = self._definition.error_handling
            waits = sum(map(policy.delay_ms, range(1, policy.max_attempts))) / 1000
            seconds = 120 + 2 * waits * len(self._sent)
        if self._process is None:
            consumer = self.fuse.around_consumer(self._consumer, self._database)
            self._process = Process(
                consumer, self._definition, self._world, self._signals, self.fuse
            )
        self._process.run(seconds)

    def restart(self) -> None:
        """Ends the instance. The next `run` starts another, from the committed offsets."""
        process, self._process = self._process, None
        if process:
            process.close()
        self.fuse.is_blown = False

    def redeliver(self) -> None:
        """Runs every record again, as after a reset of the group's offsets."""
        self.restart()
        for address in self._world.commits:
            if address[0] in self._definition.topics:
                self._world.commits[address] = 0
        self.run()

    def replay(self, letter: DeadLetter) -> None:
        """Runs a dead letter again, as an approved replay would."""
        assert self._definition.replay_topic
        headers = (
            letter.headers + replace(letter.origin, replay=None, replay_item=None).as_headers()
        )
        self._world.append(
            Outgoing(self._definition.replay_topic, letter.key, letter.value, headers)
        )
        self.run()

    def skip(self, problem: Problem) -> None:
        """Skips the gap or the record that a problem names, as on-call would."""
        if problem.topic is None or problem.partition is None or problem.offset is None:
            raise ValueError(f"A problem of the kind `{problem.kind}` names no record to skip.")
        place = Skip(topic=problem.topic, partition=problem.partition, offset=problem.offset)
        self._world.skips.add(place)
        self.run()

    def start_over(self) -> None:
        """Forgets all that has happened, but for the records that were sent."""
        self.restart()
        self._forget()
        self._begin()

    def committed(self, topic: str | None = None, partition: int = 0) -> int:
        return self._world.commits.get((topic or self._definition.topics[0], partition), 0)

    def count(self, outcome: str) -> int:
        """How many were `applied`, `duplicate`, `stale`, `parked`, `skipped` or `failed`."""
        return self._total("records_processed", outcome=outcome)

    @property
    def unsettled(self) -> int:
        """How many records the last `run` left waiting. A parked one is settled."""
        return self._process.unsettled if self._process else 0

    @property
    def duplicates(self) -> int:
        return self.count("duplicate")

    @property
    def retries(self) -> int:
        return self._total("retries")

    @property
    def published(self) -> list[Outgoing]:
        return list(self._world.published)

    @property
    def problems(self) -> list[Problem]:
        """What is holding records back now: a parked key, a stopped partition, an open breaker."""
        return self._process.problems.now() if self._process else []

    @property
    def dead_letters(self) -> list[DeadLetter]:
        return [DeadLetter.of(parcel) for parcel in self._world.failed]

    def _total(self, name: str, **labels: str) -> int:
        counters = (counter for counter in self._signals.counters() if counter.name == name)
        return sum(
            counter.value for counter in counters if labels.items() <= counter.labels.items()
        )

    def _begin(self) -> None:
        self.fuse, self._world = Fuse(), World()
        self._signals = Signals(self._world.clock)
        for record, partition in self._sent:
            self._world.append(record, partition)

    def _forget(self) -> None:
        if self._database and self._definition.needs_tables:
            set_up(schema.forget(self._database, self._definition.name))
            self._database.close()


def _read(
    consumer: Consumer, given: str | PathLike[str] | Mapping[str, Any] | Definition
) -> Definition:
    if isinstance(given, Definition):
        return given
    if isinstance(given, Mapping):
        return Definition.model_validate({"name": consumer.name, "groupId": consumer.name, **given})
    return definition_named(consumer.name, Path(given))
