"""What the audit log asks of this app."""

from consumers.registry.models import Consumer


def team_of(consumer: str) -> str:
    return Consumer.objects.filter(name=consumer).values_list("team__name", flat=True).first() or ""
