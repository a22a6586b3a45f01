"""Keeps consumers out of each other's group and topics."""

from django.core.exceptions import ValidationError
from django.db.models import Q

from consumers.registry.models import Claim, Consumer
from towpath.definition import Definition

_FIELDS = {Claim.Kind.GROUP: "groupId", Claim.Kind.TOPIC: "errorHandling.dltTopic"}


def stake(consumer: Consumer) -> None:
    """Claims what the approved and latest revisions use, and gives up the rest."""
    revisions = filter(None, [consumer.approved, consumer.latest])
    wanted = {name for revision in revisions for name in _names(revision.definition)}
    kept = []
    for kind, name in sorted(wanted):
        claim, _ = Claim.objects.get_or_create(
            cluster=consumer.cluster, kind=kind, name=name, defaults={"consumer": consumer}
        )
        if claim.consumer_id != consumer.pk:
            raise taken(kind, name, claim.consumer)
        kept.append(claim.pk)
    consumer.claims.exclude(pk__in=kept).delete()


def check_not_a_source(consumer: Consumer, definition: Definition) -> None:
    """Dead letters written to a topic that another consumer reads would become its input."""
    held = set(consumer.claims.filter(kind=Claim.Kind.TOPIC).values_list("name", flat=True))
    others = Consumer.objects.filter(cluster=consumer.cluster).exclude(pk=consumer.pk)
    for topic in set(definition.own_topics) - held:
        reads = Q(approved__data__topics__contains=topic) | Q(latest__data__topics__contains=topic)
        if reader := others.filter(reads).first():
            raise taken(Claim.Kind.TOPIC, topic, reader)


def taken(kind: Claim.Kind, name: str, owner: Consumer) -> ValidationError:
    message = f"{owner} already uses the {kind} {name} on {owner.cluster}. Choose another."
    return ValidationError({_FIELDS[kind]: message})


def _names(definition: Definition) -> list[tuple[Claim.Kind, str]]:
    topics = [(Claim.Kind.TOPIC, topic) for topic in definition.own_topics]
    return [(Claim.Kind.GROUP, definition.group_id), *topics]
