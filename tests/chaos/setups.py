"""The ways in which a round's consumer can be defined."""

from dataclasses import dataclass
from functools import partial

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
    inbox: bool = False
    sequence: bool = False
    """With this or the inbox, the effect is in a database, the producer has mishaps, and dead
    letters are replayed."""

    def __str__(self):
        group = f"static {self.rebalancing}" if self.static else self.rebalancing
        text = f"{group}, {self.handler} handler, {self.ack_mode} commits, order: {self.order}"
        return text + ", inbox" * self.inbox + ", sequence field" * self.sequence

    @property
    def has_database(self):
        return self.inbox or self.sequence

    @property
    def is_ordered(self):
        return self.order != "none"

    @property
    def session_seconds(self):
        brokers = Broker.settings["group.consumer.session.timeout.ms"]
        return (brokers if self.rebalancing == "kip-848" else _CLASSIC_SESSION_MS) / 1000

    def topics(self, name):
        """The source first, then any retry tiers in order, and dead letters last."""
        tiers = [] if self.is_ordered else [f"{name}.retry.1", f"{name}.retry.2"]
        replays = [f"{name}.replay"] if self.has_database else []
        return [name, *tiers, *replays, f"{name}.dlt"]

    def definition(self, name):
        definition = {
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
        if self.has_database:
            definition["effect"] = "database"
            definition["idempotency"] = {"strategy": "inbox" if self.inbox else "version"}
            definition["limits"]["stuckAfterSeconds"] = 5  # Ends a frozen process's transactions.
        if self.sequence:
            definition["ordering"] |= {"sequenceField": "sequence", "firstSequence": 1}
        return definition


_bank = partial(Setup, module="tests.chaos.bank_service", inbox=True, sequence=True)

SETUPS = {
    "database": _bank("cooperative", "plain", "manual", "key"),
    "version": _bank("kip-848", "asynchronous", "manual", "key", inbox=False),
    "database-batch": _bank("eager", "batch", "batch", "partition"),
    "inbox": _bank("cooperative", "plain", "manual", "key", sequence=False),
    "django": _bank(
        "cooperative", "orm", "manual", "key", sequence=False, module="tests.chaos.django_service"
    ),
    "cooperative": Setup("cooperative", "plain", "manual", "key"),
    "kip-848": Setup("kip-848", "asynchronous", "manual", "none"),
    "eager": Setup("eager", "batch", "batch", "partition"),
    "each-record": Setup("cooperative", "asynchronous", "record", "key"),
    "static": Setup("cooperative", "batch", "partition", "none", static=True),
    "static-kip-848": Setup("kip-848", "plain", "partition", "key", static=True),
}
