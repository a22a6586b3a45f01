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


def trouble_at(consumer: Consumer, topic: str, partition: int, offset: int) -> Trouble | None:
    record = (topic, partition, offset)
    return next((found for found in troubles_of(consumer) if found.skippable == record), None)


def obstacle(consumer: Consumer, topic: str, partition: int, offset: int) -> str | None:
    """Why nobody can skip this record."""
    trouble = trouble_at(consumer, topic, partition, offset)
    open_skips = consumer.skips.filter(passed_at=None)
    if trouble and trouble.problem.kind == "stuck":
        open_skips = open_skips.filter(kind="stuck")  # An earlier skip's last try may hang.
    if earlier := open_skips.filter(topic=topic, partition=partition, offset=offset).first():
        waiting = consumer.publish_obstacle or ""
        return f"{earlier.asked_by} has asked to skip this record. {waiting}".strip()
    if not trouble:
        return "No running instance is held up by this record."
    return None


@transaction.atomic
def skip(
    *, actor: User, consumer: Consumer, topic: str, partition: int, offset: int, reason: str
) -> Skip:
    consumer = consumer.locked()
    require(actor, Permission.OPERATE, consumer)
    if problem := obstacle(consumer, topic, partition, offset):
        raise Conflict(problem)
    trouble = trouble_at(consumer, topic, partition, offset)
    assert trouble, "there is no obstacle"
    control.announce(consumer)
    terms = {
        "kind": trouble.problem.kind,
        "reason": reason,
        "asked_by": actor,
        "asked_at": timezone.now(),
        "control_version": consumer.control_version,
    }
    made, _ = consumer.skips.update_or_create(
        defaults=terms, topic=topic, partition=partition, offset=offset, passed_at=None
    )
    timeline.note(consumer, "skip", f"{actor} asked to skip {made.place}: {reason}")
    details = {"problem": made.kind}
    chain.append(actor, "skip.asked", made, consumer=consumer.name, reason=reason, details=details)
    return made


def end_passed_skips(cluster: Cluster) -> None:
    waiting = Skip.objects.filter(consumer__cluster=cluster, passed_at=None)
    for found in waiting.select_related("consumer__group"):
        if _has_passed(found):
            _end(found)


def _has_passed(asked: Skip) -> bool:
    """The commit alone does not tell: it moves past a record as soon as that is parked. So the
    partition's owner must also have seen the skip, and report the record no longer."""
    consumer, address = asked.consumer, (asked.topic, asked.partition)
    reading = next((r for r in consumer.group.readings if (r.topic, r.partition) == address), None)
    if reading is None or (reading.committed or 0) <= asked.offset:
        return False
    owner = consumer.instances.filter(name=reading.owner).first()
    return bool(
        owner
        and owner.is_live
        and owner.report.control_version >= asked.control_version
        and any((state.topic, state.partition) == address for state in owner.report.partitions)
        and not trouble_at(consumer, *address, asked.offset)
    )


@transaction.atomic
def _end(passed: Skip) -> None:
    consumer = passed.consumer.locked()
    if consumer.skips.filter(pk=passed.pk, passed_at=None).update(passed_at=timezone.now()):
        control.announce(consumer)
        timeline.note(consumer, "skip", f"The group has moved past {passed.place}.")
        chain.append(None, "skip.passed", passed, consumer=consumer.name)
