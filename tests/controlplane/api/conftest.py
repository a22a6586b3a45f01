import socket

import pytest

from controlplane.alerts import network
from tests.controlplane.api.scene import Scene
from towpath.kafka.connection import Connection


@pytest.fixture
def scene(kafka_world, kafka, monkeypatch):
    """Nothing that a request names can be looked up or reached: only the test's own broker."""
    settings_of = Connection.settings

    def own_broker_only(connection):
        if connection != Connection(kafka.bootstrap):
            pytest.fail(f"A Kafka client was made for {connection.bootstrap_servers!r}.")
        return settings_of(connection)

    def refuse(*address, **options):
        pytest.fail(f"A request tried to reach {address!r}.")

    monkeypatch.setattr(Connection, "settings", own_broker_only)
    # PostgreSQL's and Kafka's libraries open their sockets in C, past all of these.
    for name in ("getaddrinfo", "gethostbyname"):
        monkeypatch.setattr(socket, name, refuse)
    for name in ("connect", "connect_ex", "sendto"):
        monkeypatch.setattr(socket.socket, name, refuse)
    monkeypatch.setattr(network, "refusal", lambda host: None)
    return Scene(kafka_world, kafka)
