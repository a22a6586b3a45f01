"""Notices a poll loop that has stopped turning. It cannot say so itself."""

import threading
from collections.abc import Callable

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from towpath.runtime.problems import Problems

_LOOK_SECONDS = 0.25
_SUSPECT_SECONDS = 2
_ANSWER_SECONDS = 3


class StallWatch:
    """A rebalance stops the loop too, while this member or another drains. So a short stop counts
    only if the cluster does not answer either."""

    def __init__(
        self,
        silence: Callable[[], float],
        limit: Callable[[], float],
        admin: AdminClient,
        problems: Problems,
    ) -> None:
        """`silence` is the seconds since the loop last turned, and `limit` the most that may be."""
        self._silence, self._limit = silence, limit
        self._admin, self._problems = admin, problems
        self.is_stalled = False

    def run(self, stopped: threading.Event) -> None:
        while not stopped.wait(_LOOK_SECONDS):
            if self._silence() < _SUSPECT_SECONDS:
                self.is_stalled = False
                self._problems.clear("kafka", about=self)
            elif not self.is_stalled and (summary := self._trouble()):
                self.is_stalled = True
                self._problems.raise_("kafka", summary, about=self)

    def _trouble(self) -> str | None:
        if self._silence() > (limit := self._limit()):
            return (
                f"The instance has waited over {limit:g} s for a commit or a rebalance, and reads "
                "nothing meanwhile. Look at the group's coordinator, and at its other members."
            )
        try:
            self._admin.describe_cluster(request_timeout=_ANSWER_SECONDS).result()
        except KafkaException:
            if self._silence() > _ANSWER_SECONDS:
                return "The instance is waiting for Kafka, which does not answer. It keeps trying."
        return None
