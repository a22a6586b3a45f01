"""An ordinary Spring Boot consumer of JSON orders, with a bug that a test can fix."""

import json
from contextlib import contextmanager

from tests.support import java, unique

_HOPS = ("-retry-100", "-retry-200")


class SpringConsumer:
    """It has a listener for each mode: `recoverer` and `retryable` (@RetryableTopic).

    Its class knows an order's `id` and `amount`, and it fails on every order.
    Within `fixed()` it also knows `coupon`, and accepts them all.
    """

    def __init__(self, broker, launcher):
        self._folder = launcher.logs
        self.topics = {mode: unique(mode) for mode in ("recoverer", "retryable")}
        self.groups = {mode: f"{topic}-group" for mode, topic in self.topics.items()}
        self.dead_letter_topics = {mode: f"{topic}-dlt" for mode, topic in self.topics.items()}
        hops = [self.topics["retryable"] + hop for hop in _HOPS]
        for topic in (*self.topics.values(), *self.dead_letter_topics.values(), *hops):
            broker.create_topic(topic, partitions=2, retention_ms=-1)
        self.process = java.start(
            launcher,
            java.SPRING_JARS,
            "SpringOrders.java",
            f"--spring.kafka.bootstrap-servers={broker.bootstrap}",
            *(f"--{mode}={topic}" for mode, topic in self.topics.items()),
        )

    @contextmanager
    def fixed(self):
        (self._folder / "fixed").touch()
        try:
            yield
        finally:
            (self._folder / "fixed").unlink()

    def accepted(self, mode):
        """The orders that the listener has handled, each with the fields that it was given."""
        log = self._folder / f"{mode}.jsonl"
        whole_lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [json.loads(line) for line in whole_lines]
