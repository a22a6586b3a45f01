"""Tries a connection and its ACLs, in a child process, which is this module without Django.

A child can be given a deadline, whatever it waits for, and describing groups can crash it: see
`consumers.lag.groups`. It writes each finding as a line, so the deadline loses none.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import msgspec
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, ClusterMetadata  # type: ignore[attr-defined]

from controlplane.clusters import authorization, handshakes
from controlplane.clusters.authorization import Need
from controlplane.clusters.clients import client_settings
from towpath.kafka.connection import Connection
from towpath.kafka.faults import Faults
from towpath.kafka.tokens import NoToken

SECONDS = 25
_CONNECT_SECONDS = 4


class Registry(msgspec.Struct, frozen=True):
    url: str
    ca: str
    credentials: tuple[str, str] | None


class Order(msgspec.Struct, frozen=True):
    connection: Connection
    needs: list[Need]
    registry: Registry | None = None


class Finding(msgspec.Struct, frozen=True):
    step: str
    message: str
    cause: str | None = None
    """None if the step passed."""
    need: Need | None = None


def run(order: Order) -> list[Finding]:
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__, str(SECONDS)],
        input=msgspec.json.encode(order),
        stdout=subprocess.PIPE,
        check=False,
    )
    findings = msgspec.json.Decoder(Finding).decode_lines(child.stdout)
    if child.returncode == -signal.SIGALRM:
        findings.append(Finding("Test", f"It was stopped after {SECONDS} s.", "unfinished"))
    elif child.returncode:
        findings.append(Finding("Test", f"It ended with status {child.returncode}.", "unfinished"))
    return findings


def _kafka(order: Order) -> Iterator[Finding]:
    connection, faults = order.connection, Faults()
    try:
        settings = client_settings(connection)
        admin = AdminClient(settings | {"error_cb": faults, "log_level": 0})
    except NoToken as error:
        yield Finding("Token", error.why, "token")
        return
    except KafkaException as error:
        said = f"Check the client certificate, its key and its password. {error.args[0].str()}"
        yield Finding("Connection", said, "client-key")
        return
    if not (listed := _connect(admin, faults, connection)):
        fault = handshakes.explain(connection, faults.likeliest())
        yield Finding("Connection", str(fault), fault.cause)
        return
    how = " with ".join(filter(None, (connection.security_protocol, connection.sasl_mechanism)))
    seen = f"{len(listed.topics):,} topic{'s' * (len(listed.topics) != 1)}"
    yield Finding("Connection", f"The cluster answers by {how}, and shows {seen}.")
    with ThreadPoolExecutor(32) as pool:
        addresses = [(broker.host or "", broker.port) for broker in listed.brokers.values()]
        silent = [fault for fault in pool.map(handshakes.reach, addresses) if fault]
    for fault in silent:
        yield Finding("Brokers", f"The cluster advertises a broker. {fault}", "advertised")
    if not silent:
        yield Finding("Brokers", "Every broker that the cluster advertises can be reached.")
    yield from _acls(admin, settings, order.needs)


def _connect(admin: AdminClient, faults: Faults, connection: Connection) -> ClusterMetadata | None:
    """With several addresses, one that fails says nothing of the next."""
    deadline, wait = time.monotonic() + _CONNECT_SECONDS, 0.25
    is_alone = "," not in connection.bootstrap_servers
    while time.monotonic() < deadline:
        try:
            return admin.list_topics(timeout=wait)
        except KafkaException:
            admin.poll(0)
        if is_alone and (fault := faults.likeliest()) and fault.cause != "silent":
            break
        wait = min(2 * wait, 1)
    return None


def _acls(admin: AdminClient, settings: dict[str, object], needs: list[Need]) -> Iterator[Finding]:
    try:
        missing = authorization.missing(admin, settings, {need.acl for need in needs})
    except KafkaException as error:
        yield Finding("ACLs", f"They could not be checked: {error.args[0].str()}", "unfinished")
        return
    for need in needs:
        if need.acl in missing:
            yield Finding("ACLs", str(need), "acl", need)
    if not missing:
        yield Finding("ACLs", "None is missing, for the consumers and topics that there are now.")


def _registry(registry: Registry) -> Finding:
    # Only a test with a registry pays for importing its client.
    from towpath.errors import Unavailable, Undecodable
    from towpath.payloads.registry import Client

    try:
        Client.trusting(registry.ca, registry.url, registry.credentials).fetch(1)
    except Unavailable as error:
        return Finding("Schema Registry", str(error).partition(" Check ")[0], "registry")
    except Undecodable:
        pass  # It says that it has no such schema.
    return Finding("Schema Registry", f"{registry.url} answers.")


def _say(finding: Finding) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(finding) + b"\n")
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    signal.alarm(int(sys.argv[1]))
    given = msgspec.json.decode(sys.stdin.buffer.read(), type=Order)
    for found in _kafka(given):
        _say(found)
    if given.registry:
        _say(_registry(given.registry))
    os._exit(0)  # A client may still be waiting for a broker.
