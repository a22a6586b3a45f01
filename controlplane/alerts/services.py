"""Keeps the alerts that are firing equal to the conditions that hold."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from django.db import transaction
from django.db.models import Model
from django.utils import timezone

from controlplane.accounts.models import Team
from controlplane.alerts.models import Alert
from controlplane.clusters.models import Cluster


class Subject(Protocol):
    @property
    def pk(self) -> object: ...
    def get_absolute_url(self) -> str: ...


@dataclass(frozen=True, kw_only=True)
class Condition:
    kind: str
    subject: Subject
    team: Team
    summary: str | None
    """None when nobody can tell whether it holds: its alert then neither fires nor resolves."""
    key: str = ""
    consumer: str = ""


class Changes(NamedTuple):
    fired: list[Alert]
    resolved: list[Alert]


@transaction.atomic
def reconcile(cluster: Cluster, kinds: Collection[str], conditions: Iterable[Condition]) -> Changes:
    """The conditions are all of those kinds on the cluster: an alert that has none resolves."""
    rows = Alert.objects.filter(cluster=cluster, kind__in=kinds, resolved_at=None)
    firing = {alert.identity: alert for alert in rows.select_for_update(no_key=True)}
    fired = []
    for condition in conditions:
        alert = _alert(cluster, condition)
        if not (known := firing.pop(alert.identity, None)):
            fired += [alert] if condition.summary else []
        elif (alert.summary or known.summary, alert.team_id) != (known.summary, known.team_id):
            rows.filter(pk=known.pk).update(summary=alert.summary or known.summary, team=alert.team)
    rows.filter(pk__in=[alert.pk for alert in firing.values()]).update(resolved_at=timezone.now())
    return Changes(Alert.objects.bulk_create(fired), list(firing.values()))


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
        summary=condition.summary or "",
    )
