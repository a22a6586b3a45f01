"""Says whose a dead letter is, on a topic that several consumers may share.

Joining a topic gives a consumer only the records that name it and no earlier reader. A group
belongs to one consumer, so a newcomer cannot take on the name of one that is registered.
"""

from dataclasses import dataclass

from consumers.clearance import dead_letter_readers
from consumers.models import Consumer
from controlplane.clusters.models import Cluster
from dlq.formats import Failure
from dlq.ingest.models import Keeper


@dataclass(frozen=True)
class Readers:
    consumers: list[Consumer]
    """The keeper first."""

    @property
    def keeper(self) -> Consumer:
        return self.consumers[0]

    def owner_of(self, failure: Failure) -> Consumer:
        if len(self.consumers) == 1:
            return self.keeper
        return next((each for each in self.consumers if _names(failure, each)), self.keeper)


def readers_by_topic(cluster: Cluster) -> dict[str, Readers]:
    """A topic's first reader stays its keeper for as long as it is cleared for it, also if a
    consumer that named the topic earlier is approved later."""
    keepers = dict(Keeper.objects.filter(cluster=cluster).values_list("topic", "consumer_id"))
    found = {}
    for topic, consumers in dead_letter_readers(cluster).items():
        readers = found[topic] = Readers(_led_by(keepers.get(topic), consumers))
        if readers.keeper.pk != keepers.get(topic):
            Keeper.objects.update_or_create(
                cluster=cluster, topic=topic, defaults={"consumer": readers.keeper}
            )
    return found


def _led_by(keeper: int | None, consumers: list[Consumer]) -> list[Consumer]:
    return sorted(consumers, key=lambda consumer: consumer.pk != keeper)


def _names(failure: Failure, consumer: Consumer) -> bool:
    """Only the most telling header counts. Several groups may read one origin."""
    stamp, definition = failure.stamp, consumer.definition
    if stamp.group:
        return failure.is_of_group(definition.group_id)
    if stamp.consumer:
        return stamp.consumer == consumer.name
    return stamp.origin_topic in definition.topics
