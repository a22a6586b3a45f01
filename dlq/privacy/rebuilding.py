"""The watcher's duties that project dead letters again: after their masks change, and once their
schema is known."""

import time
from uuid import UUID

import msgspec
from django.db import transaction
from django.db.models import QuerySet

from consumers.clearance import outdate
from consumers.models import Consumer
from controlplane.clusters.models import Cluster
from controlplane.watcher import Duty
from dlq.models import DeadLetter, KnownSchema
from dlq.privacy.projection import refresh
from dlq.privacy.staleness import rebuilding
from towpath.errors import Unavailable, Undecodable
from towpath.payloads.registry import Client

_BATCH = 500
_BATCH_BYTES = 16 * 1024 * 1024
_STEP_SECONDS = 2
_SCHEMAS_A_STEP = 50


class Rebuilder(Duty):
    interval = 0.5

    def step(self) -> None:
        """Consumers take turns, so that a million dead letters of one do not hold up the next."""
        deadline = time.monotonic() + _STEP_SECONDS
        while time.monotonic() < deadline:
            if not sum(_refresh_some(*work) for work in self._work()):
                return

    def _work(self) -> list[tuple[Consumer, QuerySet[DeadLetter]]]:
        letters = DeadLetter.objects.all()
        work = [
            (consumer, letters.filter(masks_version__lt=consumer.masks_version))
            for consumer in rebuilding().filter(cluster=self.cluster)
        ]
        known = KnownSchema.objects.filter(cluster=self.cluster).values("schema_id")
        decodable = _awaiting(self.cluster).filter(awaited_schema__in=known)
        consumers = Consumer.objects.filter(pk__in=decodable.values("consumer"))
        return work + [(consumer, decodable) for consumer in consumers]


class SchemaFetcher(Duty):
    """The only caller of the cluster's Schema Registry."""

    interval = 1

    def step(self) -> None:
        cluster = Cluster.objects.get(pk=self.cluster.pk)
        _forget_other_registries(cluster)
        error = ""
        try:
            if cluster.schema_registry_url:
                self._fetch(cluster)
        except Unavailable as failure:
            error = str(failure).partition(" Check ")[0]
        if error != cluster.schema_registry_error:
            Cluster.objects.filter(pk=cluster.pk).update(schema_registry_error=error)

    def _fetch(self, cluster: Cluster) -> None:
        known = KnownSchema.objects.filter(cluster=cluster).values("schema_id")
        unknown = _awaiting(cluster).exclude(awaited_schema__in=known)
        wanted = unknown.values_list("awaited_schema", flat=True).distinct()[:_SCHEMAS_A_STEP]
        if not wanted:
            return
        url = cluster.schema_registry_url
        client = Client.trusting(cluster.schema_registry_ca, url, cluster.registry_credentials)
        failure = None
        for schema_id in wanted:
            try:
                asked = int(schema_id) if schema_id.isdigit() else UUID(schema_id)
                schema = msgspec.msgpack.encode(client.fetch(asked))
            except Undecodable:
                schema = None
            except Unavailable as error:
                failure = error  # One id that the registry fails on must not hold up the rest.
                continue
            KnownSchema.objects.create(
                cluster=cluster, registry_url=url, schema_id=schema_id, schema=schema
            )
        if failure:
            raise failure


def _awaiting(cluster: Cluster) -> QuerySet[DeadLetter]:
    return DeadLetter.objects.filter(consumer__cluster=cluster).exclude(awaited_schema="")


def _refresh_some(consumer: Consumer, letters: QuerySet[DeadLetter]) -> int:
    chosen, size = [], 0
    for pk, own in letters.filter(consumer=consumer).values_list("pk", "size")[:_BATCH]:
        if size < _BATCH_BYTES:
            chosen.append(pk)
            size += own
    refresh(consumer, DeadLetter.objects.filter(pk__in=chosen).only("pk"))
    return len(chosen)


@transaction.atomic
def _forget_other_registries(cluster: Cluster) -> None:
    """An id means another schema there, in which a masked field may have another name."""
    others = KnownSchema.objects.filter(cluster=cluster)
    if others.exclude(registry_url=cluster.schema_registry_url).delete()[0]:
        outdate(cluster.consumers.all())
