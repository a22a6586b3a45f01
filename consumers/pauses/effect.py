"""Whether a pause is in effect, and whether its end is.

An instance that cannot report keeps consuming, so it is the broker that says who must confirm.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from consumers import timeline
from consumers.pauses.models import Pause
from consumers.pauses.scope import covered
from consumers.telemetry.models import Instance
from controlplane.clusters.models import FRESH_FOR, Cluster
from controlplane.wording import count, span

_STILL_FOR = timedelta(seconds=30)
"""How long offsets must stand before that says anything: clients commit every few seconds."""
_NOT_OURS = "Towpath did not stop it, and only watches its offsets."


@dataclass(frozen=True)
class Effect:
    state: str
    """`asked`, `in-effect`, `resuming` or `ended`."""
    sentence: str
    confirmed: int = 0
    instances: int = 0


def effect_of(pause: Pause) -> Effect:
    now = timezone.now()
    if pause.end(now):
        return _after_end(pause, now)
    if pause.is_made_elsewhere:
        state, sentence = _by_offsets(pause, now)
        return Effect(state, f"{_NOT_OURS} {sentence}")
    consumer = pause.consumer
    # One that has not heard of the extension would resume at the old deadline.
    version = pause.control_version if pause.resumes_itself and pause.extended_at else 0
    members = consumer.instances.filter(name__in=consumer.group.members)
    holding = (i for i in members if pause.pk in i.report.pauses)
    effect = _by_owners(pause, {i.name for i in holding if i.report.control_version >= version})
    if effect.state == "asked" and (obstacle := consumer.publish_obstacle):
        return Effect("asked", f"Instances have not been told. {obstacle}")
    return effect


def _by_owners(pause: Pause, confirming: Collection[str]) -> Effect:
    group, readings = pause.consumer.group, covered(pause)
    if not group.is_fresh:
        return Effect("asked", "Unconfirmed: there is no fresh reading from the broker.")
    if not group.members:
        return Effect("asked", "No instance is running. One that starts will hold.")
    owners = group.members if pause.is_whole else {r.owner for r in readings if r.owner}
    confirmed, needed = sum(name in confirming for name in owners), len(owners)
    share = f"{confirmed} of {count(needed, 'instance')}"
    if confirmed < needed:
        return Effect("asked", f"Confirmed by {share}.", confirmed, needed)
    if not readings or any(reading.owner is None for reading in readings):
        sentence = f"Confirmed by {share}, but some partitions have no owner yet."
        return Effect("asked", sentence, confirmed, needed)
    return Effect("in-effect", f"In effect on {share}.", confirmed, needed)


def _by_offsets(pause: Pause, now: datetime) -> tuple[str, str]:
    if not pause.consumer.group.is_fresh:
        return "asked", "There is no fresh reading from the broker."
    still = now - (pause.moved_at or pause.asked_at)
    lasted = span(still.total_seconds())
    if still < _STILL_FOR:
        if pause.moved_at:
            return "asked", f"It is still consuming: they moved {lasted} ago."
        return "asked", "It is too early to tell whether they stand still."
    if not any(reading.lag for reading in covered(pause)):
        return "asked", "They stand still, but no record waits, so that proves nothing."
    return "in-effect", f"They have stood still for {lasted} while records wait."


def _after_end(pause: Pause, now: datetime) -> Effect:
    consumer, who = pause.consumer, pause.ended_by
    if pause.is_made_elsewhere:
        return Effect("ended", f"{who} recorded its end. Towpath did not resume it.")
    if not (pause.resumed_at or consumer.retired_at):
        if who and consumer.published_version < pause.control_version:
            why = consumer.publish_obstacle or ""
            return Effect(
                "resuming", f"Instances have not been told, and still hold. {why}".strip()
            )
        recent = Instance.objects.filter(consumer=consumer, reported_at__gt=now - FRESH_FOR)
        if holding := sum(i.is_live and pause.pk in i.report.pauses for i in recent):
            return Effect("resuming", f"Still held on {count(holding, 'instance')}.")
    return Effect("ended", f"Resumed by {who}." if who else "It resumed by itself at its deadline.")


def commits_under(pause: Pause) -> dict[str, int]:
    return {r.label: r.committed for r in covered(pause) if r.committed is not None}


def note_pauses_in_effect(cluster: Cluster) -> None:
    """After each reading of the groups: notes when pauses, and their ends, have taken effect."""
    unsettled = Pause.objects.filter(
        consumer__cluster=cluster, consumer__retired_at=None, resumed_at=None
    )
    for pause in unsettled.select_related("consumer__group", "consumer__approved", "ended_by"):
        if pause.is_made_elsewhere:
            _follow_commits(pause)
        if pause.ended_at:
            if effect_of(pause).state == "ended":
                _note_once(pause, "resumed_at", "resumed", f"Pause {pause.pk} holds nothing now.")
        elif not pause.in_effect_at and (effect := effect_of(pause)).state == "in-effect":
            _note_once(pause, "in_effect_at", "in-effect", f"Paused. {effect.sentence}")


def _follow_commits(pause: Pause) -> None:
    commits = pause.commits | commits_under(pause)
    if commits == pause.commits:
        return
    if any(commits[label] != offset for label, offset in pause.commits.items()):
        pause.moved_at = timezone.now()
    pause.commits = commits
    pause.save(update_fields=["commits", "moved_at"])


@transaction.atomic
def _note_once(pause: Pause, field: str, kind: str, summary: str) -> None:
    if Pause.objects.filter(pk=pause.pk, **{field: None}).update(**{field: timezone.now()}):
        timeline.note(pause.consumer, kind, summary)
