"""Services that know nothing of Towpath: `python -m controlplane.demo.legacy`.

`fraud-check` lays out its groups and topics as Spring's `@RetryableTopic` does, and
`settlement` writes dead letters as Spring's recoverer does.
"""

import os
import time
from typing import Any

from confluent_kafka import Consumer, Message, Producer

from controlplane.demo import spring
from controlplane.demo.events import (
    UNROUTABLE_CARD,
    OrderPlaced,
    PaymentAuthorised,
    SaleCompleted,
    StockCounted,
)

_HOPS = ("", "-retry-200", "-retry-400", "-dlt")
_ROUTE = [PaymentAuthorised.topic + hop for hop in _HOPS]
_ONE_FAILS_IN = 200
_UNSETTLED = f"{PaymentAuthorised.topic}.DLT"

PARTITIONS = dict.fromkeys([*_ROUTE[1:], _UNSETTLED], 1)
_GROUPS = {
    **{f"fraud-check{hop}": [topic] for hop, topic in zip(_HOPS, _ROUTE, strict=True)},
    "settlement": [PaymentAuthorised.topic],
    "connect-sales-to-lake": [SaleCompleted.topic],
    "search-indexer": [OrderPlaced.topic, StockCounted.topic],
}


def run(bootstrap: str) -> None:
    connection = {"bootstrap.servers": bootstrap}
    settings = {"auto.offset.reset": "earliest", "session.timeout.ms": 10_000}
    producer, members = Producer(connection), {}
    for group, topics in _GROUPS.items():
        member = Consumer({**connection, **settings, "group.id": group, "client.id": f"{group}-1"})
        member.subscribe(topics)
        members[group] = member
    while True:
        for group, member in members.items():
            for message in member.consume(500, 0):
                if not message.error() and (record := _forward(group, message)):
                    producer.produce(**record)
        producer.poll(0)
        time.sleep(0.2)


def _forward(group: str, message: "Message[Any, Any]") -> dict[str, Any] | None:
    """What the group's service produces, if it fails on this record."""
    if group == "settlement" and (thrown := _settlement_failure(message)):
        return {"topic": _UNSETTLED, **spring.dead_letter(message, group, thrown)}
    if group.startswith("fraud-check") and (attempt := _failed_attempt(message)):
        return {"topic": _ROUTE[attempt], **spring.retried(message, group, attempt)}
    return None


def _settlement_failure(message: "Message[Any, Any]") -> spring.Thrown | None:
    """The acquirer is down for a while at the start, and again every few minutes. It is
    up for a replay."""
    offset = message.offset() or 0
    if UNROUTABLE_CARD.encode() in (message.value() or b""):
        return spring.NO_ACQUIRER
    if "towpath.replay" in dict(message.headers() or ()):
        return None
    if offset % 400 < 20:
        return spring.TIMEOUT
    return spring.DUPLICATE if offset % 150 == 21 else None


def _failed_attempt(message: "Message[Any, Any]") -> int | None:
    """Now and then a payment fails, and then it fails at every hop."""
    topic = message.topic() or ""
    if topic not in _ROUTE[:-1] or (topic == _ROUTE[0] and (message.offset() or 0) % _ONE_FAILS_IN):
        return None
    return _ROUTE.index(topic) + 1


if __name__ == "__main__":
    run(os.environ["KAFKA_BOOTSTRAP_SERVERS"])
