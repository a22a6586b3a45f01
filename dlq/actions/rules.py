"""Who may do each action, and to which dead letters. A scope and a run both ask here."""

from dataclasses import dataclass, field

from django.db.models import Case, Q, TextField, Value, When

from consumers.models import Consumer
from controlplane.accounts.models import User
from controlplane.accounts.policy import Permission
from dlq import access
from dlq.models import Action, DeadLetter

Verb, State = Action.Verb, DeadLetter.State

_PURGED = {"Already purged.": Q(purged_at__isnull=False)}
_IN_REPLAY = {"In a replay.": Q(state=State.IN_REPLAY)}


@dataclass(frozen=True)
class Rule:
    past: str
    permission: Permission | None
    obstacles: dict[str, Q] = field(default_factory=dict)
    """The dead letters that it leaves out, by the sentence that says why."""

    def refusal(self, actor: User, consumer: Consumer) -> str | None:
        return access.refusal(actor, self.permission, consumer) if self.permission else None

    @property
    def obstacle(self) -> Case:
        """Said of a dead letter: the first sentence that applies, or an empty one."""
        cases = (When(condition, then=Value(why)) for why, condition in self.obstacles.items())
        return Case(*cases, default=Value(""), output_field=TextField())


EXPORT = Rule("exported", None)
RULES: dict[str, Rule] = {
    Verb.ASSIGN: Rule("assigned", Permission.TRIAGE),
    Verb.NOTE: Rule("noted", Permission.TRIAGE, _PURGED),
    Verb.DISCARD: Rule(
        "discarded",
        Permission.TRIAGE,
        {
            **_IN_REPLAY,
            "Already discarded.": Q(state=State.DISCARDED),
            "Already resolved.": Q(state=State.RESOLVED),
            "Superseded by a newer dead letter.": Q(state=State.FAILED_AGAIN),
        },
    ),
    Verb.RESTORE: Rule(
        "restored", Permission.TRIAGE, {"Not discarded.": ~Q(state=State.DISCARDED), **_PURGED}
    ),
    Verb.PURGE: Rule("purged", Permission.PURGE, {**_IN_REPLAY, **_PURGED}),
}


def assignee_refusal(assignee: User | None, consumer: Consumer) -> str | None:
    if assignee and RULES[Verb.ASSIGN].refusal(assignee, consumer):
        return f"{assignee} cannot work on the dead letters of {consumer}."
    return None


def assignable(consumers: list[Consumer]) -> list[User]:
    """Those who can work on all of these."""
    people = User.objects.filter(is_active=True, is_auditor=False).order_by("username")
    teams = {consumer.team.name for consumer in consumers}
    teams |= {consumer.definition.error_handling.dlt_owner or "" for consumer in consumers}
    near = people.filter(
        Q(is_admin=True) | Q(is_on_call=True) | Q(memberships__team__name__in=teams)
    )
    return [
        person
        for person in near.distinct()
        if not any(assignee_refusal(person, consumer) for consumer in consumers)
    ]
