"""Kafka's own command-line tools, as a second opinion."""

import subprocess

from controlplane.stack import tools

_JAR = tools.Tool(
    "kafka-tools",
    "maven",
    (
        "org.apache.kafka:kafka-tools:4.4.0 "
        "4eb9a7fbfd63badfd8d1a677aa2d54b47b2b2d442ff7d68fd223972afea1954c",
    ),
)


def describe_group(broker, group):
    """The rows of `kafka-consumer-groups --describe`, each a dict by column."""
    columns, *rows = (line.split() for line in describe_groups(broker, "--group", group))
    return [dict(zip(columns, row, strict=True)) for row in rows]


def describe_groups(broker, *which):
    """The lines that `kafka-consumer-groups --describe` prints."""
    tools.install(broker.launcher, _JAR)
    command = [
        tools.JAVA.folder / "lib/jvm/bin/java",
        *("-XX:TieredStopAtLevel=1", "-cp", f"{_JAR.folder}/*:{tools.KAFKA_JARS.folder}/*"),
        "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
        *("--bootstrap-server", broker.bootstrap, "--describe", *which),
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return [line for line in done.stdout.splitlines() if line.strip()]
