"""Keeps the alerts that are firing equal to the conditions that hold, without flapping."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Protocol

from django.db import connection, transaction
from django.db.models import Model
from django.utils import timezone

from controlplane.accounts.models import Team, User
from controlplane.alerts.models import IDENTITY, Alert, Onset
from controlplane.clusters.models import Cluster

LONGEST_IDLE_TURN = "60s"

_FOLLOWED = ("summary", "diagnosis", "next_step", "runbook", "team_id", "person_id", "clear_since")
_SILENCE = ("silenced_by_id", "silenced_until", "silence_reason")


class Subject(Protocol):
    @property
    def pk(self) -> object: ...
    def get_absolute_url(self) -> str: ...


@dataclass(frozen=True, kw_only=True)
class Condition:
    kind: str
    subject: Subject
    summary: str | None
    """None when nobody can tell whether it holds: its alert then neither fires nor resolves.
    With no key, that goes for every key."""
    key: str = ""
    consumer: str = ""
    team: Team | None = None
    person: User | None = None
    diagnosis: str = ""
    next_step: str = ""
    runbook: str = ""


class Changes(NamedTuple):
    fired: list[Alert]
    resolved: list[Alert]


@transaction.atomic
def reconcile(cluster: Cluster, kinds: Collection[str], conditions: Iterable[Condition]) -> Changes:
    """The conditions are all of those kinds on the cluster: an alert that has none is clear."""
    seen = [_alert(cluster, condition) for condition in conditions]
    holding = {alert.identity: alert for alert in seen if alert.summary}
    unknown = {alert.identity for alert in seen if not alert.summary}
    take_turn()
    now, resolved = timezone.now(), []
    for alert in Alert.objects.filter(cluster=cluster, kind__in=kinds, resolved_at=None):
        if current := holding.pop(alert.identity, None):
            _update(alert, **{field: getattr(current, field) for field in _FOLLOWED})
        elif _is_among(alert.identity, unknown):
            _update(alert, clear_since=None)
        elif _has_lasted(alert.clear_since or now, now, alert.nature.resolves_after):
            _update(alert, resolved_at=now)
            resolved.append(alert)
        else:
            _update(alert, clear_since=alert.clear_since or now)

    onsets = {o.identity: o for o in Onset.objects.filter(cluster=cluster, kind__in=kinds)}
    fired, begun = [], []
    for identity, alert in holding.items():
        onset = onsets.get(identity)
        if _has_lasted(onset.since if onset else now, now, alert.nature.fires_after):
            fired.append(alert)
        elif not onsets.pop(identity, None):
            begun.append(Onset(cluster=cluster, since=now, **_named(identity)))
    over = [o.pk for i, o in onsets.items() if i in holding or not _is_among(i, unknown)]
    Onset.objects.filter(pk__in=over).delete()
    Onset.objects.bulk_create(begun)
    return Changes(_fire(fired, now), resolved)


def take_turn() -> None:
    """Until its transaction ends, the caller alone changes alerts, channels and deliveries."""
    with connection.cursor() as cursor:
        # A watcher that froze during its turn would otherwise hold up the alert that says so.
        limit = ["idle_in_transaction_session_timeout", LONGEST_IDLE_TURN]
        cursor.execute("select set_config(%s, %s, true)", limit)
        cursor.execute("select pg_advisory_xact_lock(hashtext('alerts'))")


def _fire(alerts: list[Alert], now: datetime) -> list[Alert]:
    """A silence covers the condition for its whole time, so a new alert takes it over."""
    if not alerts:
        return []
    silenced = {alert.identity: alert for alert in Alert.objects.filter(silenced_until__gt=now)}
    for alert in alerts:
        alert.fired_at = now
        for field in _SILENCE if alert.identity in silenced else ():
            setattr(alert, field, getattr(silenced[alert.identity], field))
    return Alert.objects.bulk_create(alerts)


def _has_lasted(since: datetime, now: datetime, seconds: int) -> bool:
    return (now - since).total_seconds() >= seconds


def _is_among(identity: tuple[str, ...], unknown: set[tuple[str, ...]]) -> bool:
    return identity in unknown or (*identity[:-1], "") in unknown


def _named(identity: tuple[str, ...]) -> dict[str, str]:
    return dict(zip(IDENTITY, identity, strict=True))


def _update(alert: Alert, **values: object) -> None:
    if changed := {field: new for field, new in values.items() if getattr(alert, field) != new}:
        Alert.objects.filter(pk=alert.pk).update(**changed)


def _alert(cluster: Cluster, condition: Condition) -> Alert:
    subject = condition.subject
    assert isinstance(subject, Model)
    return Alert(
        kind=condition.kind,
        subject_kind=str(subject._meta.verbose_name),
        subject_id=str(subject.pk),
        key=condition.key,
        subject=str(subject),
        url=subject.get_absolute_url(),
        cluster=cluster,
        consumer=condition.consumer,
        team=condition.team,
        person=condition.person,
        summary=condition.summary or "",
        diagnosis=condition.diagnosis,
        next_step=condition.next_step,
        runbook=condition.runbook,
    )
