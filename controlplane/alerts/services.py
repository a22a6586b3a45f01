"""What people do about an alert."""

from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from controlplane.accounts.models import User
from controlplane.accounts.policy import Permission, require
from controlplane.alerts.firing import take_turn
from controlplane.alerts.models import IDENTITY, Alert
from controlplane.audit import chain
from controlplane.errors import Conflict

LONGEST_SILENCE_MINUTES = 7 * 24 * 60


@transaction.atomic
def acknowledge(*, actor: User, alert: Alert, reason: str) -> Alert:
    alert = _answerable(actor, alert)
    _require_firing(alert, reason)
    if alert.acknowledged_by:
        raise Conflict(f"{alert.acknowledged_by} has already acknowledged it.")
    alert.acknowledged_by, alert.acknowledged_at = actor, timezone.now()
    alert.acknowledgement = reason
    alert.save()
    chain.append(actor, "alert.acknowledged", alert, consumer=alert.consumer, reason=reason)
    return alert


@transaction.atomic
def silence(*, actor: User, alert: Alert, minutes: int, reason: str) -> Alert:
    """Nothing is sent of the condition for that long, even if it resolves and comes back."""
    alert = _answerable(actor, alert)
    _require_firing(alert, reason)
    if alert.nature.insists:
        raise Conflict(alert.nature.insists)
    if not 1 <= minutes <= LONGEST_SILENCE_MINUTES:
        limit = f"Give from 1 to {LONGEST_SILENCE_MINUTES:,} minutes, which is a week."
        raise ValidationError({"minutes": limit})
    until = timezone.now() + timedelta(minutes=minutes)
    rows = _silenced_like(alert) | Alert.objects.filter(pk=alert.pk)
    rows.update(silenced_by=actor, silenced_until=until, silence_reason=reason)
    details = {"until": chain.changed(alert.silenced_until, until)}
    chain.append(
        actor, "alert.silenced", alert, consumer=alert.consumer, reason=reason, details=details
    )
    return alert


@transaction.atomic
def end_silence(*, actor: User, alert: Alert) -> Alert:
    alert = _answerable(actor, alert)
    if not _silenced_like(alert).update(silenced_until=timezone.now()):
        raise Conflict("It is not silenced.")
    chain.append(actor, "alert.unsilenced", alert, consumer=alert.consumer)
    return alert


def _answerable(actor: User, alert: Alert) -> Alert:
    take_turn()
    alert = Alert.objects.get(pk=alert.pk)
    require(actor, Permission.ANSWER_ALERTS, alert)
    return alert


def _require_firing(alert: Alert, reason: str) -> None:
    if alert.resolved_at:
        raise Conflict("It has already resolved.")
    if not reason.strip():
        raise ValidationError({"reason": "Say why, for whoever looks next."})


def _silenced_like(alert: Alert) -> QuerySet[Alert]:
    return Alert.objects.filter(silenced_until__gt=timezone.now(), **chain.values(alert, IDENTITY))
