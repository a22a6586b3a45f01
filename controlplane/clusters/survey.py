from confluent_kafka import KafkaException
from django.utils import timezone

from controlplane.clusters import kafka
from controlplane.clusters.models import Cluster
from controlplane.watcher import Duty


class Survey(Duty):
    """Notes whether the cluster answers, and which topics it has."""

    interval = 3

    def step(self) -> None:
        row = Cluster.objects.filter(pk=self.cluster.pk)
        admin = kafka.admin(self.cluster)
        admin.poll(0)  # Drains the connection errors that would otherwise pile up.
        try:
            listed = admin.list_topics(timeout=kafka.TIMEOUT).topics
        except KafkaException as error:
            row.update(error=kafka.explain(error))
        else:
            topics = {name: len(topic.partitions) for name, topic in listed.items()}
            row.update(topics=topics, seen_at=timezone.now(), error="")
