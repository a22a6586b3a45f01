"""What Towpath may read for a consumer, and what it must hide. Naming a topic is no way to read
it, and proposing a revision is no way to lift a mask."""

from collections import defaultdict
from collections.abc import Collection

from django.db.models import F, Q

from consumers.registry.models import Claim, Consumer, Revision
from controlplane.approvals.models import Approval
from controlplane.clusters.models import Cluster
from towpath.definition import Definition


def cleared_topics(consumer: Consumer) -> set[str]:
    """The only topics whose records may be read or written on the consumer's behalf: those that a
    second person approved, and those that an admin named in a revision that still waits."""
    if consumer.retired_at:
        return set()
    approved = _named(consumer.approved.definition) if consumer.approved else set()
    stands = consumer.vouched_topics and consumer.latest and consumer.latest.approval.is_pending
    return approved | set(consumer.vouched_topics if stands else ())


def dead_letter_readers(cluster: Cluster) -> dict[str, Consumer]:
    """Each dead-letter topic that is read, and for whom. A shared one is read only for the first
    consumer to name it: otherwise a team could join another's topic to see its payloads."""
    claims = Claim.objects.filter(cluster=cluster, kind=Claim.Kind.TOPIC)
    first = dict(claims.order_by("-pk").values_list("name", "consumer_id"))
    consumers = cluster.consumers.select_related("approved", "latest__approval")
    return {
        topic: consumer
        for consumer in consumers.filter(pk__in=set(first.values()))
        if (topic := consumer.definition.dead_letter_topic)
        and first.get(topic) == consumer.pk
        and topic in cleared_topics(consumer)
    }


def masking_consumers(topics: Collection[str]) -> dict[tuple[int, str], set[Consumer]]:
    """By cluster and topic, those with masks whose dead letters it may hold. They stay there when
    a consumer moves to another topic, or retires and leaves this one to the next."""
    stems = [topic.removesuffix(".dlt") for topic in topics]
    revisions = Revision.objects.exclude(consumer__masks=[]).filter(
        Q(approval__state=Approval.State.APPROVED) | Q(consumer__latest=F("pk")),
        Q(data__errorHandling__dltTopic__in=list(topics)) | Q(consumer__name__in=stems),
    )
    found = defaultdict(set)
    for revision in revisions.select_related("consumer"):
        if topic := revision.definition.dead_letter_topic:
            found[revision.consumer.cluster_id, topic].add(revision.consumer)
    return found


def follow(consumer: Consumer) -> None:
    """Sets `masks` and `vouched_topics` after a revision was proposed or approved."""
    assert consumer.latest
    since = consumer.approved.number if consumer.approved else 1
    lists = consumer.revisions.filter(number__gte=since).values_list("data__mask", flat=True)
    consumer.masks = sorted({mask for masks in lists for mask in masks or ()})
    consumer.vouched_topics = sorted(_vouched(consumer, consumer.latest))


def lifted_masks(consumer: Consumer, revision: Revision) -> list[str]:
    """What approving the revision would uncover."""
    return [mask for mask in consumer.masks if mask not in revision.definition.mask]


def _vouched(consumer: Consumer, latest: Revision) -> set[str]:
    """An admin who changes something else does not vouch for the topics that were there. Nor does
    one who names a source vouch for it as a dead-letter topic, all of which would be shown."""
    uses = _uses(latest.definition)
    before = consumer.revisions.filter(number=latest.number - 1).first()
    earlier = _uses(before.definition) if before else set()
    vouched = consumer.vouched_topics if before and before.approval.is_pending else []
    kept = {topic for topic, _ in uses & earlier if topic in vouched}
    if not latest.approval.requested_by.is_admin:
        return kept
    return kept | {topic for topic, _ in uses - earlier}


def _uses(definition: Definition) -> set[tuple[str, bool]]:
    """Each topic, and whether it is the one for dead letters."""
    return {(topic, topic == definition.dead_letter_topic) for topic in _named(definition)}


def _named(definition: Definition) -> set[str]:
    return {*definition.topics, *definition.own_topics}
