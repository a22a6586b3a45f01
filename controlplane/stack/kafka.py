"""A private Apache Kafka: one process that is both broker and controller."""

import base64
import shutil
import socket
import uuid
from collections.abc import Mapping
from typing import ClassVar

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from controlplane.stack import tools
from controlplane.stack.files import write_private
from controlplane.stack.ports import LOOPBACK, free_port
from controlplane.stack.processes import Process
from controlplane.stack.server import Server

# The quick compiler and the simple collector start sooner and use less of a small machine.
_JVM_OPTIONS = ("-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")


class Kafka(Server):
    name = "Kafka"
    needs = (tools.JAVA, tools.KAFKA_JARS)

    settings: ClassVar[Mapping[str, object]] = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.listener.names": "CONTROLLER",
        "auto.create.topics.enable": "false",
        # With one node, groups and transactions never start unless these are 1.
        "offsets.topic.replication.factor": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "share.coordinator.state.topic.replication.factor": 1,
        "share.coordinator.state.topic.min.isr": 1,
        # A first group forms in a fraction of a second.
        "offsets.topic.num.partitions": 4,
        "transaction.state.log.num.partitions": 2,
        "group.initial.rebalance.delay.ms": 0,
        # After a crash, the broker waits for its own old session to expire.
        "broker.session.timeout.ms": 2000,
        "broker.heartbeat.interval.ms": 500,
        # Little disk: each partition would otherwise reserve 20 MB of index.
        "log.index.size.max.bytes": 65536,
        "log.segment.bytes": 16 * 2**20,
        "offsets.topic.segment.bytes": 16 * 2**20,
        "log.cleaner.dedupe.buffer.size": 16 * 2**20,
    }

    @property
    def bootstrap(self) -> str:
        return f"{LOOPBACK}:{self.port}"

    def _launch(self) -> Process:
        data = self.folder / "data"
        if not data.exists():
            draft = data.with_suffix(".new")
            shutil.rmtree(draft, ignore_errors=True)
            cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            arguments = ("format", f"--cluster-id={cluster_id}", "-c", self._configure(draft.name))
            self._java("kafka.tools.StorageTool", *arguments).finish()
            draft.rename(data)
        return self._java("kafka.Kafka", self._configure(data.name))

    def _configure(self, data: str) -> str:
        controller = f"{LOOPBACK}:{free_port()}"
        settings = {
            "listeners": f"PLAINTEXT://{self.bootstrap},CONTROLLER://{controller}",
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": data,  # Relative, so that no character of the path needs escaping.
            **self.settings,
        }
        text = "".join(f"{name}={value}\n" for name, value in settings.items())
        write_private(self.folder / "server.properties", text)
        return "server.properties"

    def _java(self, *arguments: str) -> Process:
        java = tools.JAVA.folder / "lib" / "jvm" / "bin" / "java"
        return self.launcher.start(
            self.name,
            [java, *_JVM_OPTIONS, "-cp", tools.KAFKA_JARS.folder / "*", *arguments],
            env={"LC_ALL": "C.UTF-8"},
            cwd=self.folder,
        )

    def _answers(self) -> bool:
        try:
            socket.create_connection((LOOPBACK, self.port), timeout=1).close()
            admin = AdminClient({"bootstrap.servers": self.bootstrap, "log_level": 0})
            return bool(admin.list_topics(timeout=2).brokers)
        except (OSError, KafkaException):
            return False
