"""One design under one experiment: its topic, its group and its processes, until `close`."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
from confluent_kafka import TopicPartition

from towpath.definition import Definition
from towpath.labs.cluster import Cluster, LabError
from towpath.labs.journal import Journal
from towpath.labs.member import HEARTBEAT_MS, SESSION_MS, Event

_PATIENCE = 45
_GRACE = 5


class Interrupted(Exception):
    pass


@dataclass(frozen=True)
class Design:
    label: str
    target: str
    """`MODULE:NAME` of a hand-written loop or, with a definition, of a Towpath consumer."""
    definition: Mapping[str, Any] | None = None
    key: Callable[[int], str] | None = None
    """Of the record with this number. Without keys, records take the partitions in turn."""


class Trial:
    def __init__(
        self, name: str, design: Design, cluster: Cluster, interrupted: threading.Event
    ) -> None:
        self.name, self._design, self._cluster = name, design, cluster
        self._interrupted = interrupted
        self._definition = Definition.model_validate(
            {
                "name": name,
                "topic": name,
                "groupId": name,
                "sessionTimeoutMs": SESSION_MS,
                "heartbeatIntervalMs": HEARTBEAT_MS,
                "shutdownGraceSeconds": _GRACE,
                **(design.definition or {}),
            }
        )
        self._onlooker = cluster.onlooker(name)
        self._scratch = TemporaryDirectory(prefix=f"{name}-")
        self.folder = Path(self._scratch.name)
        self.journal = Journal(self.folder)
        self.sent = 0
        self._places: list[TopicPartition] = []
        self._running: dict[int, subprocess.Popen[bytes]] = {}
        self._started = 0

    def create_topic(self, partitions: int) -> None:
        self._cluster.create_topic(self.name, partitions)
        self._places = [TopicPartition(self.name, number) for number in range(partitions)]
        self.committed()  # A new cluster starts its group coordinator when first asked.

    def send(self, count: int) -> None:
        numbers = range(self.sent, self.sent + count)
        self._cluster.produce(self.name, map(self._record, numbers))
        self.sent += count

    def start(self) -> int:
        """Starts a member of the group, and gives its number."""
        self._started = member = self._started + 1
        # The user's own TOWPATH_ variables name ports, databases and servers that are not ours.
        environ = {k: v for k, v in self._cluster.environ.items() if not k.startswith("TOWPATH_")}
        environ["TOWPATH_LAB_NAME"] = self.name
        environ["TOWPATH_LAB_FOLDER"] = str(self.folder)
        environ["TOWPATH_LAB_MEMBER"] = str(member)
        with self._log(member).open("wb") as log:
            self._running[member] = subprocess.Popen(
                [sys.executable, "-m", *self._command()],
                env=environ,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C is for the lab, which then stops its members.
            )
        return member

    def kill(self, member: int) -> None:
        process = self._running.pop(member)
        process.kill()
        process.wait()

    def wait(
        self, what: str, until: Callable[[], object], meanwhile: Callable[[], None] = lambda: None
    ) -> None:
        deadline = time.monotonic() + _PATIENCE
        while not until():
            if self._interrupted.wait(0.05):
                raise Interrupted
            for member, process in self._running.items():
                if process.poll() is not None:
                    output = self._log(member).read_text(errors="replace")[-2000:].rstrip()
                    raise LabError(f"A member of {self.name} ended by itself:\n{output}")
            if time.monotonic() > deadline:
                raise LabError(f"{self.name} waited {_PATIENCE} s in vain for {what}.")
            meanwhile()

    def committed(self) -> list[int]:
        """The group's offset in each partition."""
        return [max(p.offset, 0) for p in self._onlooker.committed(self._places, _PATIENCE)]

    def lag(self) -> list[int]:
        committed = self.committed()
        ends = self._cluster.ends(self.name, len(self._places))
        return [end - offset for end, offset in zip(ends, committed, strict=True)]

    def is_caught_up(self) -> bool:
        return sum(self.committed()) == self.sent

    def never_handled(self) -> int:
        return self.sent - len(self.journal.handled())

    def close(self) -> None:
        for process in self._running.values():
            process.terminate()
        for member, process in list(self._running.items()):
            with suppress(subprocess.TimeoutExpired):
                process.wait(_GRACE)
            self.kill(member)
        self._onlooker.close()
        self._scratch.cleanup()
        own_topics = self._definition.own_topics if self._design.definition is not None else ()
        self._cluster.remove([self.name, *own_topics], self.name if self._started else None)

    def _record(self, number: int) -> dict[str, Any]:
        value = msgspec.json.encode(Event(f"event-{number}", number))
        if self._design.key:
            return {"value": value, "key": self._design.key(number)}
        return {"value": value, "partition": number % len(self._places)}

    def _command(self) -> list[str]:
        """Either kind of member is told who its parent is, so as not to outlive it."""
        target, parent = self._design.target, str(os.getpid())
        if self._design.definition is None:
            return ["towpath.labs.member", target, parent]
        data = self._definition.as_brief_data()
        file = self.folder / f"definition-{self._started}.yaml"
        file.write_text(json.dumps({"kafkaConsumer": {"consumers": {data.pop("name"): data}}}))
        return ["towpath", "run", target, "--definition", str(file), "--parent", parent]

    def _log(self, member: int) -> Path:
        return self.folder / f"member-{member}.log"
