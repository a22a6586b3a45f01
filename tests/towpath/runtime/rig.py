"""Runs real instances against the test broker: on threads of this process, or as processes."""

import json
import os
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition

from tests.support import unique, until
from towpath import Consumer
from towpath.definition import Definition
from towpath.names import CONTROL_TOPIC
from towpath.runtime.environment import Environment
from towpath.runtime.instance import Instance
from towpath.topics import create_control_topic, create_own_topics
from towpath.wire.control import ControlRecord
from towpath.wire.headers import Stamp

QUICK = {"sessionTimeoutMs": 3000, "heartbeatIntervalMs": 200, "shutdownGraceSeconds": 10}


class Running(Instance):
    """An instance on a thread of the test's process."""

    def start(self):
        self.error = None
        self.thread = threading.Thread(target=self._run, daemon=True)
        self.thread.start()
        return self

    def _run(self):
        try:
            self.run()
        except BaseException as error:
            self.error = error

    def failure(self):
        """Waits for it to end by itself, and gives what ended it."""
        self.thread.join(60)
        error, self.error = self.error, None
        return error

    def shut_down(self):
        self.stop()
        self.thread.join(60)
        assert not self.thread.is_alive(), "The instance did not stop"
        if self.error:
            raise self.error

    def owned(self, topic):
        return {p.partition for p in self.report().partitions if p.topic == topic}

    def problem(self, kind):
        return next((p for p in self.report().problems if p.kind == kind), None)

    def events(self, kind):
        return [event for event in self.report().events if event.kind == kind]

    def backfill(self):
        """Its share of the only backfill, once it knows of one."""
        return until(lambda: self.report().backfills, what="a backfill to be reported")[0]

    def outcomes(self):
        """The items of replays that are yet to be reported, by outcome."""
        return {told.outcome: told.items for told in self.report().outcomes}

    def count(self, name, **labels):
        counters = (c for c in self.report().counters if c.name == name)
        return sum(c.value for c in counters if labels.items() <= c.labels.items())


class Rig:
    """One consumer, with a topic and a group of its own."""

    def __init__(self, kafka, folder):
        self.kafka, self.folder = kafka, folder
        self.name = self.group = unique("consumer")
        self.topic = unique("topic")
        self.consumer = Consumer(self.name)
        self.instances, self.processes = [], []
        self.definition = self.database_url = None
        self._version = self._revision = 0
        self._has_topic = False

    def create_topic(self, partitions=1, **config):
        self.kafka.create_topic(self.topic, partitions, **config)
        self._has_topic = True

    def define(self, partitions=1, **settings):
        if not self._has_topic:
            self.create_topic(partitions)
        errors = {"backoffMs": 20, **settings.pop("errorHandling", {})}
        self.definition = Definition.model_validate(
            {"name": self.name, "topic": self.topic, "groupId": self.group, **QUICK}
            | {"errorHandling": errors, **settings}
        )

    def approve(self, *, own_topics=True):
        """Does what the control plane does on approval. Instances then follow the control topic."""
        create_control_topic(self.kafka.admin)
        if own_topics:
            create_own_topics(self.kafka.admin, self.definition)
        self._revision += 1
        self.control()

    def control(self, **state):
        self._version += 1
        record = ControlRecord(
            **{
                "consumer": self.name,
                "version": self._version,
                "revision": self._revision,
                "definition": self.definition.as_data(),
            }
            | state
        )
        self.kafka.produce(CONTROL_TOPIC, [{"key": self.name, "value": record.encode()}])

    def start(self, consumer=None, **environment):
        kafka = {"bootstrap.servers": self.kafka.bootstrap}
        environment = Environment(kafka, database_url=self.database_url, **environment)
        alone = None if self._revision else self.definition
        self.instances.append(Running(consumer or self.consumer, environment, alone).start())
        return self.instances[-1]

    def start_ready(self, consumer=None, **environment):
        instance = self.start(consumer, **environment)
        until(lambda: instance.error or instance.is_ready, what="the instance to join")
        assert instance.error is None
        return instance

    def spawn(self, handlers, *options, **environment):
        """Runs `towpath run` on this source, in which `consumer` and `note(text)` are defined."""
        header = f"""
            import os, time
            from towpath import *
            consumer = Consumer({self.name!r})
            notes = os.open({str(self.folder / "notes")!r}, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
            def note(text):
                os.write(notes, f"{{text}}\\n".encode())
        """
        module = unique("service").replace("-", "_")
        source = textwrap.dedent(header) + textwrap.dedent(handlers)
        (self.folder / f"{module}.py").write_text(source)
        if not self._revision:
            data = self.definition.as_data()
            file = self.folder / f"{module}.yaml"
            file.write_text(json.dumps({"kafkaConsumer": {"consumers": {data.pop("name"): data}}}))
            options = ("--definition", str(file), *options)
        addresses = {
            "KAFKA_BOOTSTRAP_SERVERS": self.kafka.bootstrap,
            "TOWPATH_DATABASE_URL": self.database_url or "",
        }
        log = self.folder / f"{module}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                [Path(sys.executable).with_name("towpath"), "run", f"{module}:consumer", *options],
                cwd=self.folder,
                env=os.environ | addresses | environment,
                stdout=output,
                stderr=output,
            )
        process.log = log.read_text
        self.processes.append(process)
        return process

    def notes(self):
        file = self.folder / "notes"
        return file.read_text().splitlines() if file.exists() else []

    def send(self, events, *, key=lambda event: None, partition=lambda event: 0):
        """Each event is sent as JSON."""
        self.kafka.produce(
            self.topic,
            [{"value": json.dumps(e), "key": key(e), "partition": partition(e)} for e in events],
        )

    def committed(self, partition=0):
        return self.kafka.committed(self.group).get((self.topic, partition))

    def total_committed(self):
        offsets = self.kafka.committed(self.group).items()
        return sum(offset for (topic, _), offset in offsets if topic == self.topic)

    def await_commit(self, total):
        until(lambda: self.total_committed() == total, what=f"{total} offsets to be committed")

    def members(self, group=None):
        group = group or self.group
        return self.kafka.admin.describe_consumer_groups([group])[group].result().members

    def reset(self, offset, partition=0):
        """As an operator's tool does. Says whether the coordinator took it."""
        entries = [TopicPartition(self.topic, partition, offset)]
        request = [ConsumerGroupTopicPartitions(self.group, entries)]
        answer = self.kafka.admin.alter_consumer_group_offsets(request)[self.group]
        return not (answer.exception() or answer.result().topic_partitions[0].error)

    def delete_before(self, offset, partition=0):
        (answer,) = self.kafka.admin.delete_records(
            [TopicPartition(self.topic, partition, offset)]
        ).values()
        answer.result()

    def dead_letters(self):
        return self.kafka.read(self.definition.dead_letter_topic)

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
        for instance in self.instances:
            instance.stop()
        for instance in self.instances:
            instance.shut_down()


def stamp_of(message):
    return Stamp.read(message.headers())
