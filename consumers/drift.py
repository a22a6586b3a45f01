"""Reviews a consumer again, and keeps what that found on its row."""

from typing import TypedDict

from django.db import transaction
from django.utils import timezone

from consumers import timeline
from consumers.evidence import gather
from consumers.registry.models import Consumer
from towpath.review import Review, Status, review

FIELDS = ("reviewed_at", "blocker", "drift")


class Drift(TypedDict):
    rule: str
    evidence: str
    risk: str
    fix: str
    revision: int
    since: str


@transaction.atomic
def recheck(consumer: Consumer) -> None:
    consumer = consumer.locked()
    if not consumer.retired_at:
        follow(consumer)
        consumer.save(update_fields=FIELDS)


def follow(consumer: Consumer) -> None:
    """Sets `FIELDS` on a locked consumer, and notes on its timeline what began or ended."""
    revision = consumer.current
    evidence = gather(consumer.cluster, revision.definition, consumer, revision)
    found = review(revision.definition, evidence)
    consumer.reviewed_at = timezone.now()
    consumer.blocker = found.blocking[0].evidence if found.blocking else ""
    before: dict[str, Drift] = {drift["rule"]: drift for drift in consumer.drift}
    after = _drift(found, revision.number, before) if consumer.approved else {}
    for rule in sorted(after.keys() - before.keys()):
        timeline.note(consumer, "drift", f"Drift: {after[rule]['evidence']}")
    for rule in sorted(before.keys() - after.keys()):
        timeline.note(consumer, "drift-ended", f"No longer so: {before[rule]['evidence']}")
    consumer.drift = list(after.values())


def _drift(found: Review, revision: int, before: dict[str, Drift]) -> dict[str, Drift]:
    """Drift ends on evidence or with its revision, and not because nobody could look."""
    unchecked = {item.rule for item in found.having(Status.NOT_CHECKED)}
    drifts = {r: d for r, d in before.items() if r in unchecked and d["revision"] == revision}
    for item in found.drift:
        since = before[item.rule]["since"] if item.rule in before else timezone.now().isoformat()
        lapse = "Its waiver has expired. " if item.waiver and item.waiver.has_expired else ""
        drifts[item.rule] = Drift(
            rule=item.rule,
            evidence=lapse + item.evidence,
            risk=item.risk,
            fix=item.fix,
            revision=revision,
            since=since,
        )
    return drifts
