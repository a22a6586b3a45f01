"""What a notification says."""

from dataclasses import dataclass
from textwrap import shorten

from django.conf import settings
from django.urls import reverse

from controlplane.alerts.models import Alert, Delivery
from controlplane.wording import span

_LONGEST_LINE = 600


@dataclass(frozen=True, kw_only=True)
class Message:
    title: str
    """Only our own words and validated names."""
    prose: str
    """May quote what people and instances wrote."""
    links: dict[str, str]
    level: str
    incident: str
    """The same for all messages of one alert, so that a receiver can pair them."""
    facts: dict[str, str]

    @property
    def is_resolution(self) -> bool:
        return self.level == "success"


def compose(delivery: Delivery) -> Message:
    if notice := delivery.notice:
        return Message(
            title=notice.title,
            prose="\n".join(shorten(line, _LONGEST_LINE) for line in notice.prose.splitlines()),
            links={"Towpath": settings.TOWPATH_URL + notice.url},
            level="warning" if notice.is_urgent else "info",
            incident=f"towpath-notice-{notice.pk}",
            facts=notice.facts,
        )
    if not (alert := delivery.alert):
        owner = delivery.channel.team or delivery.channel.person
        return Message(
            title="A test from Towpath",
            prose=f"Alerts for {owner} will arrive here. Nothing is wrong.",
            links={"Towpath": settings.TOWPATH_URL + reverse("channels")},
            level="info",
            incident=f"towpath-test-{delivery.pk}",
            facts={"event": delivery.event},
        )
    is_over = delivery.event == Delivery.Event.RESOLVED
    prefix = {"resolved": "Resolved: ", "repeated": "Still firing: "}.get(delivery.event, "")
    links = {"Towpath": settings.TOWPATH_URL + alert.get_absolute_url(), "Runbook": alert.runbook}
    return Message(
        title=f"{prefix}{alert.nature.title}: {alert.subject} ({alert.cluster.environment})",
        prose="\n".join(shorten(line, _LONGEST_LINE) for line in _lines(alert, is_over) if line),
        links={label: url for label, url in links.items() if url},
        level="success" if is_over else "failure" if alert.nature.is_urgent else "warning",
        incident=f"towpath-{alert.pk}-{alert.fired_at.timestamp():.0f}",
        facts={
            "event": delivery.event,
            "kind": alert.kind,
            "key": alert.key,
            "cluster": alert.cluster.name,
            "consumer": alert.consumer,
            "team": str(alert.team or ""),
        },
    )


def _lines(alert: Alert, is_over: bool) -> list[str]:
    if is_over and alert.resolved_at:
        lasted = span((alert.resolved_at - alert.fired_at).total_seconds())
        return [f"It fired for {lasted}, and last said: {alert.summary}"]
    return [
        alert.summary,
        alert.diagnosis and f"Diagnosis: {alert.diagnosis}",
        alert.next_step and f"Next step: {alert.next_step}",
    ]
