"""Whether a pause is in effect.

An instance that cannot report keeps consuming, so it is the broker that says who must confirm.
"""

from collections.abc import Collection
from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone

from consumers import timeline
from consumers.lag.models import Group
from consumers.pauses.models import Pause
from controlplane.clusters.models import Cluster
from controlplane.wording import count


@dataclass(frozen=True)
class Effect:
    state: str
    """`asked`, `in-effect` or `ended`."""
    sentence: str
    confirmed: int = 0
    instances: int = 0


def effect_of(pause: Pause) -> Effect:
    if pause.ended_at:
        return Effect("ended", f"Resumed by {pause.ended_by}.")
    consumer = pause.consumer
    members = consumer.instances.filter(name__in=consumer.group.members)
    effect = judge(consumer.group, {i.name for i in members if pause.pk in i.report.pauses})
    if effect.state == "asked" and (obstacle := consumer.publish_obstacle):
        return Effect("asked", f"Instances have not been told. {obstacle}")
    return effect


def judge(group: Group, confirming: Collection[str]) -> Effect:
    if not group.is_fresh:
        return Effect("asked", "Unconfirmed: there is no fresh reading from the broker.")
    if not group.members:
        return Effect("asked", "No instance is running. One that starts will hold.")
    confirmed, members = sum(name in confirming for name in group.members), len(group.members)
    share = f"{confirmed} of {count(members, 'instance')}"
    if confirmed < members:
        return Effect("asked", f"Confirmed by {share}.", confirmed, members)
    if not group.readings or any(reading.owner is None for reading in group.readings):
        sentence = f"Confirmed by {share}, but some partitions have no owner yet."
        return Effect("asked", sentence, confirmed, members)
    return Effect("in-effect", f"In effect on {share}.", confirmed, members)


def note_pauses_in_effect(cluster: Cluster) -> None:
    waiting = Pause.objects.filter(consumer__cluster=cluster, ended_at=None, in_effect_at=None)
    for pause in waiting.select_related("consumer__group"):
        if (effect := effect_of(pause)).state == "in-effect":
            with transaction.atomic():
                if waiting.filter(pk=pause.pk).update(in_effect_at=timezone.now()):
                    timeline.note(pause.consumer, "in-effect", f"Paused. {effect.sentence}")
