"""Services that know nothing of Towpath: `python -m controlplane.demo.legacy`.

`fraud-check` lays out its groups and topics as Spring's `@RetryableTopic` does.
"""

import os
import time
from typing import Any

from confluent_kafka import Consumer, Message, Producer

from controlplane.demo.events import OrderPlaced, PaymentAuthorised, SaleCompleted, StockCounted

_HOPS = ("", "-retry-200", "-retry-400", "-dlt")
_ROUTE = [PaymentAuthorised.topic + hop for hop in _HOPS]
_ONE_FAILS_IN = 200

PARTITIONS = dict.fromkeys(_ROUTE[1:], 1)
_GROUPS = {
    **{f"fraud-check{hop}": [topic] for hop, topic in zip(_HOPS, _ROUTE, strict=True)},
    "connect-sales-to-lake": [SaleCompleted.topic],
    "search-indexer": [OrderPlaced.topic, StockCounted.topic],
}


def run(bootstrap: str) -> None:
    connection = {"bootstrap.servers": bootstrap}
    settings = {"auto.offset.reset": "earliest", "session.timeout.ms": 10_000}
    producer, members = Producer(connection), []
    for group, topics in _GROUPS.items():
        member = Consumer({**connection, **settings, "group.id": group, "client.id": f"{group}-1"})
        member.subscribe(topics)
        members.append(member)
    while True:
        for member in members:
            for message in member.consume(500, 0):
                if not message.error() and (topic := _next_hop(message)):
                    producer.produce(topic, message.value(), message.key())
        producer.poll(0)
        time.sleep(0.2)


def _next_hop(message: "Message[Any, Any]") -> str | None:
    """Now and then a payment fails, and then it fails at every hop."""
    topic = message.topic() or ""
    if topic not in _ROUTE[:-1] or (topic == _ROUTE[0] and (message.offset() or 0) % _ONE_FAILS_IN):
        return None
    return _ROUTE[_ROUTE.index(topic) + 1]


if __name__ == "__main__":
    run(os.environ["KAFKA_BOOTSTRAP_SERVERS"])
