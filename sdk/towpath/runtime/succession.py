"""Which revision an instance runs, and when it is time for the next."""

from concurrent.futures import Future
from typing import NamedTuple

from towpath.definition import Definition
from towpath.errors import SetupError
from towpath.runtime.facilities import Facilities
from towpath.runtime.revision import Revision
from towpath.runtime.surroundings import Surroundings
from towpath.runtime.topic_watch import TopicWatch
from towpath.wire.control import ControlRecord

_RECHECK_SECONDS = 10


class _Offer(NamedTuple):
    number: int
    expires: float
    revision: Future[Revision]


class Succession:
    """A newer revision is prepared on another thread, since that asks the cluster. One that cannot
    run is reported and tried again later, while the current one goes on."""

    def __init__(self, first: Revision, around: Surroundings) -> None:
        self.current, self._around = first, around
        self._offer: _Offer | None = None

    def is_due(self) -> bool:
        """Whether a newer revision is ready, and needs the instance to join its group anew."""
        around = self._around
        record, now = around.desired(), around.clock.now()
        if record.revision == self.current.number:
            self._offer = None
            around.problems.clear("revision")
            return False
        offer = self._offer
        if offer is None or offer.number != record.revision or now > offer.expires:
            future = around.workers.start(prepare, record, around.facilities, around.watch)
            self._offer = offer = _Offer(record.revision, now + _RECHECK_SECONDS, future)
        if not offer.revision.done():
            return False
        if error := offer.revision.exception():
            summary = f"Revision {record.revision} cannot run here, so the last goes on. {error}"
            around.problems.raise_("revision", summary)
            return False
        if offer.revision.result().runs_like(self.current):
            self.advance()
            return False
        return True

    def advance(self) -> None:
        """Takes up the newer revision, if one is ready."""
        if self._offer and (future := self._offer.revision).done() and not future.exception():
            self.current, self._offer = future.result(), None
            self._around.signals.event("revision", f"Now running revision {self.current.number}.")


def prepare(record: ControlRecord, facilities: Facilities, watch: TopicWatch) -> Revision:
    revision = Revision.approved(facilities, record)
    check_topics(revision.definition, watch)
    return revision


def check_topics(definition: Definition, watch: TopicWatch) -> None:
    found = watch.describe(definition.subscribed_topics)
    if missing := [topic for topic in definition.topics if not found[topic]]:
        raise SetupError(
            f"The cluster has no topic {', '.join(missing)}, or the ACL Read on it is missing. "
            "Create it, or correct the definition or KAFKA_BOOTSTRAP_SERVERS."
        )
