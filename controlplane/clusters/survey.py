from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import TopicMetadata  # type: ignore[attr-defined]
from django.utils import timezone

from controlplane.clusters import kafka
from controlplane.clusters.models import Cluster
from controlplane.watcher import Duty
from towpath.kafka.faults import Fault


class Survey(Duty):
    """Notes whether the cluster answers, and which topics it has."""

    interval = 3
    _fault: Fault | None = None

    def step(self) -> None:
        row = Cluster.objects.filter(pk=self.cluster.pk)
        try:
            listed = self._list()
        except KafkaException as error:
            row.update(error=f"{kafka.explain(error).rstrip('.')}.")
        else:
            topics = {name: len(topic.partitions) for name, topic in listed.items()}
            row.update(topics=topics, seen_at=timezone.now(), error="")

    def _list(self) -> dict[str, TopicMetadata]:
        admin = kafka.admin(self.cluster)
        try:
            listed = admin.list_topics(timeout=kafka.TIMEOUT).topics
        except KafkaException as error:
            # The client does not repeat itself, so the last cause stands until there is another.
            self._fault = kafka.fault(self.cluster) or self._fault
            if self._fault:
                raise KafkaException(KafkaError(error.args[0].code(), str(self._fault))) from error
            raise
        kafka.fault(self.cluster)  # Drains the errors that would otherwise pile up.
        self._fault = None
        return listed
