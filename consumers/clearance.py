"""What Towpath may read for a consumer, and what it must hide. Naming a topic is no way to read
it, and proposing a revision is no way to lift a mask."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from django.db.models import F, Q, QuerySet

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


def dead_letter_readers(cluster: Cluster) -> dict[str, list[Consumer]]:
    """Each dead-letter topic that is read, and those cleared for it in the order that they named
    it. Being one of them is no right to the others' records: see `dlq.ingest.routing`."""
    rows = cluster.consumers.filter(retired_at=None).select_related("approved", "latest__approval")
    consumers = {consumer.pk: consumer for consumer in rows}
    claims = Claim.objects.filter(cluster=cluster, kind=Claim.Kind.TOPIC, consumer__in=consumers)
    readers = defaultdict(list)
    for topic, pk in claims.order_by("pk").values_list("name", "consumer_id"):
        consumer = consumers[pk]
        if topic == consumer.definition.dead_letter_topic and topic in cleared_topics(consumer):
            readers[topic].append(consumer)
    return dict(readers)


def masking_consumers(topics: Collection[str]) -> dict[tuple[int, str], set[Consumer]]:
    """By cluster and topic, those with masks whose dead letters it may hold. They stay there when
    a consumer moves to another topic, or retires and leaves this one to the next."""
    revisions = (
        _naming(topics)
        .exclude(consumer__masks=[], consumer__show_only=[])
        .filter(Q(approval__state=Approval.State.APPROVED) | Q(consumer__latest=F("pk")))
    )
    found = defaultdict(set)
    for revision in revisions.select_related("consumer"):
        if topic := revision.definition.dead_letter_topic:
            found[revision.consumer.cluster_id, topic].add(revision.consumer)
    return found


def follow(consumer: Consumer) -> None:
    """Sets the masks and `vouched_topics` after a revision was proposed or approved."""
    assert consumer.latest
    since = consumer.approved.number if consumer.approved else 1
    standing = [revision.definition for revision in consumer.revisions.filter(number__gte=since)]
    before = (consumer.masks, consumer.show_only)
    consumer.masks = sorted({mask for definition in standing for mask in definition.mask})
    lists = {tuple(sorted(definition.show_only)) for definition in standing}
    consumer.show_only = [list(listed) for listed in sorted(lists) if listed]
    has_changed = before != (consumer.masks, consumer.show_only)
    consumer.masks_version += has_changed
    if has_changed or (any(before) and _has_moved(consumer.latest)):
        _outdate_sharers(consumer)
    consumer.vouched_topics = sorted(_vouched(consumer, consumer.latest))


def lock_with_sharers(consumers: Iterable[Consumer], definitions: Iterable[Definition]) -> None:
    """Comes first in a change that may reach `follow`. That also writes to those who share a topic,
    and all who lock several consumers take them in the order of their ids."""
    own = [consumer.pk for consumer in consumers]
    past = (revision.definition for revision in Revision.objects.filter(consumer__in=own))
    every = [*past, *definitions]
    sharers = Q(pk__in=_sharers(every), cluster__name__in={each.cluster for each in every})
    _lock(Consumer.objects.filter(sharers | Q(pk__in=own)))


def locked_to_revise(consumer: Consumer, *definitions: Definition) -> Consumer:
    lock_with_sharers([consumer], definitions)
    return consumer.locked()


def outdate(consumers: QuerySet[Consumer]) -> None:
    """Hides what was derived from their dead letters, until it is derived again."""
    Consumer.objects.filter(pk__in=_lock(consumers)).update(masks_version=F("masks_version") + 1)


def lifted_masks(consumer: Consumer, revision: Revision) -> list[str]:
    """What approving the revision would uncover."""
    definition = revision.definition
    lifted = [mask for mask in consumer.masks if mask not in definition.mask]
    if consumer.show_only and not definition.show_only:
        return [*lifted, "every unlisted field"]
    hidden = (p for p in definition.show_only if any(p not in each for each in consumer.show_only))
    return [*lifted, *hidden]


def _has_moved(latest: Revision) -> bool:
    before = latest.consumer.revisions.filter(number=latest.number - 1).first()
    topic = latest.definition.dead_letter_topic
    return before is not None and before.definition.dead_letter_topic != topic


def _outdate_sharers(consumer: Consumer) -> None:
    """Their dead letters are under this consumer's masks too."""
    sharers = _sharers([revision.definition for revision in consumer.revisions.all()])
    outdate(consumer.cluster.consumers.filter(pk__in=sharers).exclude(pk=consumer.pk))


def _sharers(definitions: Collection[Definition]) -> list[int]:
    topics = {topic for each in definitions if (topic := each.dead_letter_topic)}
    return list(_naming(topics).order_by().values_list("consumer", flat=True).distinct())


def _lock(consumers: QuerySet[Consumer]) -> list[int]:
    rows = consumers.select_for_update(no_key=True, of=["self"]).order_by("pk").only("pk")
    return [row.pk for row in rows]


def _naming(topics: Collection[str]) -> QuerySet[Revision]:
    """At least the revisions whose dead-letter topic is one of these."""
    stems = [topic.removesuffix(".dlt") for topic in topics]
    return Revision.objects.filter(
        Q(data__errorHandling__dltTopic__in=list(topics)) | Q(consumer__name__in=stems)
    )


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
