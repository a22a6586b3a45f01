"""The ways in which a round's consumer can be defined."""

from dataclasses import dataclass

from tests.support.kafka import Broker

PARTITIONS = 6
_CLASSIC_SESSION_MS = 3000


@dataclass(frozen=True)
class Setup:
    rebalancing: str
    handler: str
    """The name of a consumer in the service's module."""
    ack_mode: str
    order: str
    """Where it is `none`, failed records go through retry topics."""
    static: bool = False
    module: str = "tests.chaos.service"

    def __str__(self):
        group = f"static {self.rebalancing}" if self.static else self.rebalancing
        return f"{group}, {self.handler} handler, {self.ack_mode} commits, order: {self.order}"

    @property
    def is_ordered(self):
        return self.order != "none"

    @property
    def session_seconds(self):
        brokers = Broker.settings["group.consumer.session.timeout.ms"]
        return (brokers if self.rebalancing == "kip-848" else _CLASSIC_SESSION_MS) / 1000

    def topics(self, name):
        """In the order in which a record can pass them."""
        tiers = [] if self.is_ordered else [f"{name}.retry.1", f"{name}.retry.2"]
        return [name, *tiers, f"{name}.dlt"]

    def definition(self, name):
        return {
            "topic": name,
            "groupId": name,
            "rebalancing": self.rebalancing,
            "staticMembership": self.static,
            "sessionTimeoutMs": _CLASSIC_SESSION_MS,
            "heartbeatIntervalMs": 300,
            "shutdownGraceSeconds": 10,
            "ackMode": self.ack_mode,
            "concurrency": 4,
            "ordering": {"scope": self.order},
            "errorHandling": {
                "retryStrategy": "blocking" if self.is_ordered else "retry-topics",
                "maxAttempts": 3,
                "backoffMs": 50,
            },
            "limits": {"inFlightRecords": 2000},  # Low enough for a burst to meet backpressure.
        }


SETUPS = {
    "default": Setup("cooperative", "plain", "manual", "key"),
    "kip-848": Setup("kip-848", "asynchronous", "manual", "none"),
    "eager": Setup("eager", "batch", "batch", "partition"),
    "each-record": Setup("cooperative", "asynchronous", "record", "key"),
    "static": Setup("cooperative", "batch", "partition", "none", static=True),
    "static-kip-848": Setup("kip-848", "plain", "partition", "key", static=True),
}
