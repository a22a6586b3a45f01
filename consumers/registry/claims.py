"""Keeps consumers out of each other's group and topics."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db import connection
from django.db.models import Q, QuerySet

from consumers.registry.models import Claim, Consumer
from controlplane.clusters.models import Cluster
from towpath.definition import Definition

_FIELDS = {Claim.Kind.GROUP: "groupId", Claim.Kind.TOPIC: "errorHandling.dltTopic"}


def stake(consumer: Consumer) -> None:
    """Claims what the approved and latest revisions use, and gives up the rest."""
    wanted: dict[tuple[Claim.Kind, str], bool] = {}
    for revision in filter(None, [consumer.approved, consumer.latest]):
        definition = revision.definition
        wanted[Claim.Kind.GROUP, definition.group_id] = False
        for topic in definition.own_topics:
            key = Claim.Kind.TOPIC, topic
            is_shareable = not definition.is_managed and topic != definition.replay_topic
            wanted[key] = wanted.get(key, True) and is_shareable
    kept = [_claim(consumer, *key, is_shared=wanted[key]).pk for key in sorted(wanted)]
    consumer.claims.exclude(pk__in=kept).delete()


def check_not_a_source(consumer: Consumer, definition: Definition) -> None:
    """Dead letters written to a topic that another consumer reads would become its input."""
    held = set(consumer.claims.filter(kind=Claim.Kind.TOPIC).values_list("name", flat=True))
    for topic in set(definition.own_topics) - held:
        if reader := _readers(consumer.cluster, topic).exclude(pk=consumer.pk).first():
            raise taken(Claim.Kind.TOPIC, topic, reader, definition)


def can_share(cluster: Cluster, topic: str) -> bool:
    """Whether an observed consumer could name it as its dead-letter topic."""
    sole = Claim.objects.filter(cluster=cluster, kind=Claim.Kind.TOPIC, name=topic, is_shared=False)
    return not sole.exists() and not _readers(cluster, topic).exists()


def taken(
    kind: Claim.Kind, name: str, owner: Consumer, wanted_by: Definition | None = None
) -> ValidationError:
    message = f"{owner} already uses the {kind} {name} on {owner.cluster}. Choose another."
    is_for_replays = kind == Claim.Kind.TOPIC and wanted_by and wanted_by.replay.topic == name
    return ValidationError({"replay.topic" if is_for_replays else _FIELDS[kind]: message})


def _claim(consumer: Consumer, kind: Claim.Kind, name: str, *, is_shared: bool) -> Claim:
    # No constraint can keep a shared claim from standing beside a sole one, so a lock does.
    with connection.cursor() as cursor:
        cursor.execute("select pg_advisory_xact_lock(hashtextextended(%s, 0))", [f"{kind} {name}"])
    same: dict[str, Any] = {"cluster": consumer.cluster, "kind": kind, "name": name}
    rivals = Claim.objects.filter(**same).exclude(consumer=consumer)
    if rival := (rivals.filter(is_shared=False) if is_shared else rivals).first():
        raise taken(kind, name, rival.consumer, (consumer.latest or consumer.current).definition)
    return consumer.claims.update_or_create(defaults={"is_shared": is_shared}, **same)[0]


def _readers(cluster: Cluster, topic: str) -> QuerySet[Consumer]:
    reads = Q(approved__data__topics__contains=topic) | Q(latest__data__topics__contains=topic)
    return Consumer.objects.filter(reads, cluster=cluster, retired_at=None)
