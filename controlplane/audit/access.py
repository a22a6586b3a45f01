"""Who may see what of the history.

Everyone sees what was done to consumers, as they see the consumers themselves. Sign-ins, refusals,
changes to people and clusters, and where any request came from are for auditors and admins.
"""

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet

from controlplane.accounts.models import User
from controlplane.audit import actions
from controlplane.audit.models import AuditEvent

RESTRICTED_FIELDS = ("address", "token")


def refusal_of_whole(actor: User) -> str | None:
    if not (actor.is_auditor or actor.is_admin):
        return "Only an auditor or an admin can see the whole history."
    if actor.token and (actor.token.team_id or actor.token.environment):
        return "To see the whole history, a token must not be limited to a team or an environment."
    return None


def require_whole(actor: User) -> None:
    if refusal := refusal_of_whole(actor):
        raise PermissionDenied(refusal)


def events_for(actor: User) -> QuerySet[AuditEvent]:
    events = AuditEvent.objects.all()
    if refusal_of_whole(actor):
        return events.exclude(consumer="").exclude(action=actions.REFUSED)
    return events
