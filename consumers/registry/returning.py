"""A return to an earlier approved revision, with no second person: see `break_glass`."""

from django.core.exceptions import PermissionDenied
from django.db import transaction

from consumers import clearance
from consumers.registry.models import Consumer, Revision
from consumers.registry.proposals import propose_return
from controlplane.accounts.models import User
from controlplane.approvals import break_glass
from controlplane.approvals import services as approvals
from controlplane.approvals.models import Approval
from controlplane.errors import Conflict


def obstacle(consumer: Consumer, revision: Revision) -> str | None:
    """Why putting this content in force needs a second person, even in an emergency."""
    approved = consumer.revisions.filter(approval__state=Approval.State.APPROVED)
    if not approved.filter(approval__digest=revision.approval.digest).exists():
        return "Break-glass can only return to a revision that was approved before, exactly."
    then, now = revision.definition, consumer.definition
    if then.owner.team != now.owner.team:
        return "This would change the owner, which needs a second person."
    if then.error_handling.dlt_owner != now.error_handling.dlt_owner:
        return "This would change who owns the dead letters, which needs a second person."
    if lifted := clearance.lifted_masks(consumer, revision):
        return f"This would uncover {', '.join(lifted)}, which needs a second person."
    return None


@transaction.atomic
def return_now(*, actor: User, revision: Revision, reason: str) -> Revision:
    """Proposes it again and breaks the glass: both, or neither."""
    consumer = clearance.locked_to_revise(revision.consumer)
    if denied := break_glass.team_refusal(actor, consumer) or obstacle(consumer, revision):
        raise PermissionDenied(denied)
    if revision.approval.digest == consumer.current.approval.digest:
        raise Conflict(f"Nothing differs from revision {consumer.current.number}, now in force.")
    proposal = propose_return(actor, consumer, revision)
    approval, subject = break_glass.grant(actor, proposal.revision.approval, reason)
    proposal.record(same_as=revision.number)
    approvals.record(approval, subject)
    return approval.revision
