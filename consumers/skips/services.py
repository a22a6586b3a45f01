from django.db import transaction
from django.utils import timezone

from consumers import control, timeline
from consumers.registry.models import Consumer
from consumers.skips.models import Skip
from consumers.telemetry.problems import Trouble, troubles_of
from controlplane.accounts.models import User
from controlplane.accounts.policy import Permission, require
from controlplane.audit import chain
from controlplane.clusters.models import Cluster
from controlplane.errors import Conflict


def stop_at(consumer: Consumer, topic: str, partition: int, offset: int) -> Trouble | None:
    record = (topic, partition, offset)
    return next((found for found in troubles_of(consumer) if found.skippable == record), None)


def obstacle(consumer: Consumer, topic: str, partition: int, offset: int) -> str | None:
    """Why nobody can skip this record."""
    open_skips = consumer.skips.filter(passed_at=None)
    if earlier := open_skips.filter(topic=topic, partition=partition, offset=offset).first():
        waiting = consumer.publish_obstacle or ""
        return f"{earlier.asked_by} has asked to skip this record. {waiting}".strip()
    if not stop_at(consumer, topic, partition, offset):
        return "No running instance is stopped at this record."
    return None


@transaction.atomic
def skip(
    *, actor: User, consumer: Consumer, topic: str, partition: int, offset: int, reason: str
) -> Skip:
    consumer = consumer.locked()
    require(actor, Permission.OPERATE, consumer.team)
    if problem := obstacle(consumer, topic, partition, offset):
        raise Conflict(problem)
    made = consumer.skips.create(
        topic=topic, partition=partition, offset=offset, reason=reason, asked_by=actor
    )
    control.announce(consumer)
    timeline.note(consumer, "skip", f"{actor} asked to skip {made.place}: {reason}")
    chain.append(actor, "skip.asked", made, consumer=consumer.name, reason=reason)
    return made


def end_passed_skips(cluster: Cluster) -> None:
    waiting = Skip.objects.filter(consumer__cluster=cluster, passed_at=None)
    for found in waiting.select_related("consumer__group"):
        commits = {(r.topic, r.partition): r.committed for r in found.consumer.group.readings}
        if (commits.get((found.topic, found.partition)) or 0) > found.offset:
            _end(found)


@transaction.atomic
def _end(passed: Skip) -> None:
    consumer = passed.consumer.locked()
    if consumer.skips.filter(pk=passed.pk, passed_at=None).update(passed_at=timezone.now()):
        control.announce(consumer)
        timeline.note(consumer, "skip", f"The group has moved past {passed.place}.")
        chain.append(None, "skip.passed", passed, consumer=consumer.name)
