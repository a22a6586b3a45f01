"""The inside of a process that a lab studies. Run as a module, it runs a hand-written loop."""

import os
import pkgutil
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import confluent_kafka
import msgspec

from towpath.consumer import Consumer
from towpath.labs.cluster import connection
from towpath.labs.journal import Journal, Kind, Note

SESSION_MS = 6000
"""The shortest that a broker allows by default."""
HEARTBEAT_MS = 500

NAME = os.environ.get("TOWPATH_LAB_NAME", "towpath-lab")
"""Of this trial's consumer, topic and group."""


class Event(msgspec.Struct, rename="camel"):
    event_id: str
    number: int


def folder() -> Path:
    return Path(os.environ["TOWPATH_LAB_FOLDER"])


def note(kind: Kind, *numbers: int) -> None:
    Journal(folder()).add(Note(int(os.environ["TOWPATH_LAB_MEMBER"]), kind, list(numbers)))


def stall_until_killed() -> None:
    """Holds the first process that gets here, so that SIGKILL lands at a known point."""
    if not Journal(folder()).notes("stalled"):
        note("stalled")
        threading.Event().wait()


def managed() -> Consumer:
    """A Towpath consumer that notes its rebalances."""
    consumer = Consumer(NAME)
    consumer.on_assign(lambda moved: _note_move("assigned", moved))
    consumer.on_revoke(lambda moved, lost: _note_move("lost" if lost else "revoked", moved))
    return consumer


@contextmanager
def by_hand(settings: dict[str, Any]) -> Iterator[confluent_kafka.Consumer]:
    """A plain client, subscribed. Its callbacks note its rebalances, and do nothing else."""
    shared = {
        "group.id": NAME,
        "auto.offset.reset": "earliest",
        "partition.assignment.strategy": "cooperative-sticky",
        "session.timeout.ms": SESSION_MS,
        "heartbeat.interval.ms": HEARTBEAT_MS,
    }
    with closing(confluent_kafka.Consumer(connection(os.environ) | shared | settings)) as client:
        client.subscribe(
            [NAME],
            on_assign=partial(_note_client_move, "assigned"),
            on_revoke=partial(_note_client_move, "revoked"),
            on_lost=partial(_note_client_move, "lost"),
        )
        yield client


def batches(client: confluent_kafka.Consumer, size: int) -> Iterator[list[Event]]:
    while True:
        values = (message.value() for message in client.consume(size, 0.2) if not message.error())
        if events := [msgspec.json.decode(value, type=Event) for value in values if value]:
            yield events


def commit(client: confluent_kafka.Consumer) -> None:
    """Commits all that the client has handed out. A refusal shows in the group's offsets."""
    with suppress(confluent_kafka.KafkaException):
        client.commit(asynchronous=False)


def _note_client_move(kind: Kind, _: object, moved: list[confluent_kafka.TopicPartition]) -> None:
    _note_move(kind, ((place.topic, place.partition) for place in moved))


def _note_move(kind: Kind, moved: Iterable[tuple[str, int]]) -> None:
    if numbers := sorted(partition for topic, partition in moved if topic == NAME):
        note(kind, *numbers)


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    threading.Thread(target=_exit_with, args=[int(sys.argv[2])], daemon=True).start()
    pkgutil.resolve_name(sys.argv[1])()
