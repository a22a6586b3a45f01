"""Reads many groups' members and commits at once, in a child process.

These admin calls can crash the process that makes them while a group's coordinator moves or
loads, as after a broker restart (confluent-kafka 2.16). The child is this module, without Django.
Credentials reach it on its input, where no other process sees them.
It answers each line of JSON with one, and ends when its input does.
"""

import signal
import subprocess
import sys
import zlib
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import msgspec
from confluent_kafka import ConsumerGroupTopicPartitions, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from controlplane.clusters.clients import client_settings
from towpath.kafka.connection import Connection

Place = tuple[str, int]


class GroupView(msgspec.Struct, frozen=True):
    state: str
    members: list[str]
    owners: list[tuple[Place, str]]
    committed: list[tuple[Place, int]]
    layout: str


class Listing(msgspec.Struct, frozen=True):
    names: list[str]
    is_complete: bool
    """False if a broker did not answer: a group that is not named may then well exist."""


class GroupReader:
    def __init__(self, connection: Connection, timeout: int) -> None:
        self._setup = msgspec.json.encode([connection, timeout]) + b"\n"
        # In its own session, Ctrl-C does not reach it before its parent has finished with it.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )

    def read(self, names: list[str]) -> dict[str, GroupView]:
        """Leaves out a group that the broker did not answer for. Raises if the child has died."""
        return msgspec.json.decode(self._ask(names), type=dict[str, GroupView])

    def find(self) -> Listing:
        return msgspec.json.decode(self._ask(None), type=Listing)

    def _ask(self, names: list[str] | None) -> bytes:
        assert self.process.stdin
        assert self.process.stdout
        with suppress(BrokenPipeError):
            self.process.stdin.write(self._setup + msgspec.json.encode(names) + b"\n")
            self.process.stdin.flush()
        self._setup = b""
        if not (answer := self.process.stdout.readline()).endswith(b"\n"):
            ended = f"the process that reads groups ended with status {self.process.wait()}"
            raise KafkaException(KafkaError(KafkaError._FAIL, ended))
        return bytes(answer)

    def close(self) -> None:
        with suppress(BrokenPipeError), self.process:
            self.process.kill()


def _serve() -> None:
    if not (setup := sys.stdin.buffer.readline()):
        return
    connection, timeout = msgspec.json.decode(setup, type=tuple[Connection, int])
    try:
        settings = client_settings(connection)
    except KafkaException as error:
        sys.exit(error.args[0].str())
    admin = AdminClient(settings)
    for line in sys.stdin.buffer:
        signal.alarm(3 * timeout)  # A hang ends this process too.
        admin.poll(0)  # Drains the connection errors that would otherwise pile up.
        names = msgspec.json.decode(line)
        answer, errors = (
            _list(admin, timeout) if names is None else _view_groups(admin, names, timeout)
        )
        if any(error.code() == KafkaError._TIMED_OUT for error in errors):
            # A client that has lost a coordinator in a restart may never reach it again.
            admin = AdminClient(settings)
        signal.alarm(0)
        sys.stdout.buffer.write(msgspec.json.encode(answer) + b"\n")
        sys.stdout.buffer.flush()


def _list(admin: AdminClient, timeout: int) -> tuple[Listing, list[KafkaError]]:
    try:
        found = admin.list_consumer_groups(request_timeout=timeout).result()
    except KafkaException as error:
        return Listing([], is_complete=False), [error.args[0]]
    errors = [e.args[0] if isinstance(e, KafkaException) else e for e in found.errors]
    return Listing([group.group_id for group in found.valid], is_complete=not errors), errors


def _view_groups(
    admin: AdminClient, names: list[str], timeout: int
) -> tuple[dict[str, GroupView], list[KafkaError]]:
    descriptions = admin.describe_consumer_groups(names, request_timeout=timeout)
    offsets: dict[str, Future[Any]] = {}
    for name in names:
        group = ConsumerGroupTopicPartitions(name)
        offsets |= admin.list_consumer_group_offsets([group], request_timeout=timeout)
    views, errors = {}, []
    for name in names:
        try:
            views[name] = _view(
                descriptions[name].result(), offsets[name].result().topic_partitions
            )
        except KafkaException as error:
            errors.append(error.args[0])
    return views, errors


def _view(description: Any, offsets: list[TopicPartition]) -> GroupView:
    layout = sorted(
        (m.member_id, sorted((p.topic, p.partition) for p in m.assignment.topic_partitions))
        for m in description.members
    )
    return GroupView(
        state=description.state.name.lower(),
        members=sorted(member.client_id for member in description.members),
        owners=[
            ((held.topic, held.partition), member.client_id)
            for member in description.members
            for held in member.assignment.topic_partitions
        ],
        committed=[((p.topic, p.partition), p.offset) for p in offsets if p.offset >= 0],
        layout=str(zlib.crc32(repr(layout).encode())),
    )


if __name__ == "__main__":
    _serve()
