"""What all of the control plane's Kafka clients share. Child processes use it without Django."""

from typing import Any

from towpath.kafka.connection import Connection


def client_settings(connection: Connection) -> dict[str, Any]:
    # Failures reach us as exceptions. librdkafka would also log each one, many times a second.
    return connection.settings() | {"client.id": "towpath", "log_level": 2}
