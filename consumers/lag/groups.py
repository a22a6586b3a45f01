"""Reads many groups' members and commits at once, in a child process.

These two admin calls can crash the process that makes them while a group's coordinator moves or
loads, as after a broker restart (confluent-kafka 2.16). The child is this module, without Django.
It answers each line of JSON with one, and ends when its input does.
"""

import signal
import subprocess
import sys
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import msgspec
from confluent_kafka import ConsumerGroupTopicPartitions, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

Place = tuple[str, int]


class GroupView(msgspec.Struct, frozen=True):
    state: str
    members: list[str]
    owners: list[tuple[Place, str]]
    committed: list[tuple[Place, int]]


class GroupReader:
    def __init__(self, settings: dict[str, Any], timeout: int) -> None:
        self._setup = msgspec.json.encode([settings, timeout]) + b"\n"
        # In its own session, Ctrl-C does not reach it before its parent has finished with it.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )

    def read(self, names: list[str]) -> dict[str, GroupView]:
        """Leaves out a group that the broker did not answer for. Raises if the child has died."""
        assert self.process.stdin
        assert self.process.stdout
        with suppress(BrokenPipeError):
            self.process.stdin.write(self._setup + msgspec.json.encode(names) + b"\n")
            self.process.stdin.flush()
        self._setup = b""
        if not (answer := self.process.stdout.readline()).endswith(b"\n"):
            ended = f"the process that reads groups ended with status {self.process.wait()}"
            raise KafkaException(KafkaError(KafkaError._FAIL, ended))
        return msgspec.json.decode(answer, type=dict[str, GroupView])

    def close(self) -> None:
        with suppress(BrokenPipeError), self.process:
            self.process.kill()


def _serve() -> None:
    if not (setup := sys.stdin.buffer.readline()):
        return
    settings, timeout = msgspec.json.decode(setup)
    admin = AdminClient(settings)
    for line in sys.stdin.buffer:
        signal.alarm(3 * timeout)  # A hang ends this process too.
        admin.poll(0)  # Drains the connection errors that would otherwise pile up.
        views, errors = _view_groups(admin, msgspec.json.decode(line), timeout)
        if any(error.code() == KafkaError._TIMED_OUT for error in errors):
            # A client that has lost a coordinator in a restart may never reach it again.
            print("Reading groups timed out: making a new Kafka client.", file=sys.stderr)
            admin = AdminClient(settings)
        signal.alarm(0)
        sys.stdout.buffer.write(msgspec.json.encode(views) + b"\n")
        sys.stdout.buffer.flush()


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
    return GroupView(
        state=description.state.name.lower(),
        members=sorted(member.client_id for member in description.members),
        owners=[
            ((held.topic, held.partition), member.client_id)
            for member in description.members
            for held in member.assignment.topic_partitions
        ],
        committed=[((p.topic, p.partition), p.offset) for p in offsets if p.offset >= 0],
    )


if __name__ == "__main__":
    _serve()
