"""Works out which notifications are owed, and sends each until it is accepted.

A notification is marked only after it was sent. So a worker that dies in between makes it arrive
twice, and never makes it vanish.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta

from cryptography.exceptions import InvalidTag
from django.db import transaction
from django.utils import timezone

from controlplane.alerts import destinations
from controlplane.alerts.firing import take_turn
from controlplane.alerts.messages import compose
from controlplane.alerts.models import Alert, Channel, Delivery, Notice
from controlplane.clusters.models import Cluster
from controlplane.encryption import unseal
from controlplane.errors import Conflict
from controlplane.jobs.leases import Lease
from controlplane.jobs.tasks import enqueue

_REPEAT = timedelta(minutes=15)
_REPEAT_ACKNOWLEDGED = timedelta(hours=1)


class Audience:
    """Who is told of which alert, as of now."""

    def __init__(self) -> None:
        self._channels = list(
            Channel.objects.exclude(person__is_active=False).select_related("person")
        )
        in_use = Cluster.objects.filter(consumers__retired_at=None)
        self._tenancies = set(in_use.values_list("pk", "consumers__team").distinct())

    def of(self, alert: Alert) -> list[Channel]:
        return [channel for channel in self._channels if self._hears(channel, alert)]

    def _hears(self, channel: Channel, alert: Alert) -> bool:
        if person := channel.person:
            return person.pk == alert.person_id or (alert.team_id is None and person.is_admin)
        if alert.nature.is_for_admins:
            return False
        if alert.team_id is None:
            return (alert.cluster_id, channel.team_id) in self._tenancies
        return channel.team_id == alert.team_id


@transaction.atomic
def announce() -> None:
    """Queues what is owed. It compares states, so a new channel hears of what already fires."""
    take_turn()
    _queue_notices()
    if not (alerts := list(Alert.objects.filter(is_closed=False).order_by("pk"))):
        return
    last: dict[int | None, dict[int, Delivery]] = defaultdict(dict)
    told = Delivery.objects.filter(alert__is_closed=False).order_by("alert", "channel", "-pk")
    for delivery in told.distinct("alert", "channel"):
        last[delivery.alert_id][delivery.channel_id] = delivery
    audience = Audience()
    queue([owed for alert in alerts for owed in _owed(alert, last[alert.pk], audience)])
    Alert.objects.filter(pk__in=[a.pk for a in alerts if a.resolved_at]).update(is_closed=True)


def _queue_notices() -> None:
    for notice in Notice.objects.exclude(owed_to=[]).order_by("pk"):
        channels = Channel.objects.filter(pk__in=notice.owed_to)
        queue([Delivery(notice=notice, channel=c, event=Delivery.Event.NOTICE) for c in channels])
        notice.owed_to = []
        notice.save()


def _owed(alert: Alert, last: dict[int, Delivery], audience: Audience) -> Iterator[Delivery]:
    if alert.resolved_at:
        for channel_id in last:
            yield Delivery(alert=alert, channel_id=channel_id, event=Delivery.Event.RESOLVED)
    elif not alert.is_silenced:
        for channel in audience.of(alert):
            if channel.pk not in last:
                yield Delivery(alert=alert, channel=channel, event=Delivery.Event.FIRED)
            elif _is_due_again(alert, last[channel.pk]):
                yield Delivery(alert=alert, channel=channel, event=Delivery.Event.REPEATED)


def _is_due_again(alert: Alert, last: Delivery) -> bool:
    if not (alert.nature.insists and last.delivered_at) or alert.clear_since:
        return False
    if alert.acknowledged_at:
        return (
            timezone.now() - max(last.delivered_at, alert.acknowledged_at) >= _REPEAT_ACKNOWLEDGED
        )
    return timezone.now() - last.delivered_at >= _REPEAT


def queue(deliveries: list[Delivery]) -> None:
    """For a caller that has taken its turn."""
    Delivery.objects.bulk_create(deliveries)
    for channel_id in {delivery.channel_id for delivery in deliveries}:
        _start_next(channel_id)


def _start_next(channel_id: int) -> None:
    """One job to a channel keeps its messages in order, and a dead channel to one worker."""
    oldest = Delivery.objects.filter(channel=channel_id, delivered_at=None).order_by("pk").first()
    if oldest and not oldest.job_id:
        oldest.job = enqueue("notify", oldest.pk)
        oldest.save(update_fields=["job"])


def run_job(lease: Lease) -> bool:
    row = Delivery.objects.filter(pk=lease.job.subject_id, delivered_at=None)
    if delivery := row.select_related("channel", "alert__cluster").first():
        _send(delivery)
        with transaction.atomic():
            take_turn()
            row.update(delivered_at=timezone.now())
            _start_next(delivery.channel_id)
    return True


def _send(delivery: Delivery) -> None:
    channel = delivery.channel
    try:
        destination = destinations.parse(unseal(channel.sealed_url).decode())
        destination.send(compose(delivery), allow_private=channel.allow_private)
    except InvalidTag:
        raise Conflict("Its address was stored under another secret key. Add it anew.") from None
    except destinations.Unusable as error:
        raise Conflict(str(error)) from None
