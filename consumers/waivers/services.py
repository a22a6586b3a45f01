from datetime import datetime, timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from consumers.clearance import locked_to_revise
from consumers.registry.drafts import latest_of
from consumers.registry.models import Revision
from consumers.registry.proposals import propose_next
from consumers.waivers.models import Waiver
from controlplane.accounts.models import User
from controlplane.accounts.policy import Permission, require
from controlplane.errors import Conflict

MAX_DAYS = 90


def obstacle(revision: Revision) -> str | None:
    consumer = revision.consumer
    latest = latest_of(consumer)
    if revision == latest or (revision == consumer.approved and not latest.approval.is_pending):
        return None
    return f"Revision {latest.number} is newer. Ask for the waiver there."


@transaction.atomic
def waive(*, actor: User, revision: Revision, rule: str, reason: str, until: datetime) -> Waiver:
    """Proposes the revision's definition again, with the waiver. It renews one in the same way."""
    consumer = locked_to_revise(revision.consumer)
    require(actor, Permission.DEFINE, consumer)
    revision = consumer.revisions.get(pk=revision.pk)
    if why := obstacle(revision):
        raise Conflict(why)
    item = next((item for item in revision.review.items if item.rule == rule), None)
    if item is None or not item.waivable:
        raise ValidationError({"rule": f"{rule} is not a blocking item that can be waived."})
    if not timedelta() < until - timezone.now() <= timedelta(days=MAX_DAYS):
        raise ValidationError({"until": f"Give a time within the next {MAX_DAYS} days."})
    waiver = Waiver(rule=rule, evidence=item.evidence, reason=reason, until=until, asked_by=actor)
    # The approver still needs to know what the waiting revision was for.
    purpose = revision.approval.reason if revision.approval.is_pending else ""
    proposal = propose_next(actor, consumer, revision.definition, purpose or reason, waiver=waiver)
    proposal.record("waiver.asked", **waiver.terms)
    return proposal.revision.waivers.get(rule=rule)
