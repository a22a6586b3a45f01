"""What people did to a dead letter or a failure group, and what they wrote about it."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import F, QuerySet

from controlplane.accounts.models import User
from controlplane.encryption import unseal
from dlq import access
from dlq.models import Action, ActionBatch, DeadLetter, FailureGroup

Verb = Action.Verb

MOST_SHOWN = 200
_DEEDS: dict[str, str] = {
    Verb.NOTE: "wrote a note",
    Verb.DISCARD: "discarded it",
    Verb.RESTORE: "restored it",
    Verb.PURGE: "purged its payload",
}


@dataclass(frozen=True)
class Entry:
    at: datetime
    author: str
    """Empty when Towpath itself acted."""
    verb: str
    deed: str
    text: str | None
    """The note, or the reason. None if the note is hidden from the reader, or purged."""
    action: Action | None


def history_of(actor: User, subject: DeadLetter | FailureGroup) -> list[Entry]:
    """Newest first, with the notes. `dlq/actions/history.html` shows it."""
    entries = _entries(actor, subject)
    purged_at = subject.purged_at if isinstance(subject, DeadLetter) else None
    if purged_at and not any(entry.verb == Verb.PURGE for entry in entries):
        entries.insert(0, Entry(purged_at, "", Verb.PURGE, _DEEDS[Verb.PURGE], "", None))
    return entries


def _actions_on(subject: DeadLetter | FailureGroup) -> QuerySet[Action]:
    if isinstance(subject, FailureGroup):
        return Action.objects.filter(group=subject).annotate(at=F("asked_at"))
    batches = ActionBatch.objects.touching(subject.consumer, [subject.pk])
    return Action.objects.filter(batches__in=batches).annotate(at=F("batches__run_at"))


def _entries(actor: User, subject: DeadLetter | FailureGroup) -> list[Entry]:
    is_purged = isinstance(subject, DeadLetter) and subject.purged_at
    readable = not is_purged and access.may_read(actor, subject.consumer)
    actions = _actions_on(subject).select_related("actor", "assignee")
    newest = actions.order_by("-at", "-pk")[:MOST_SHOWN]
    return [
        Entry(vars(a)["at"], a.actor.username, a.verb, _deed(a), _text(a, readable), a)
        for a in newest
    ]


def _deed(action: Action) -> str:
    if action.verb == Verb.ASSIGN:
        return f"assigned it to {action.assignee or 'nobody'}"
    return _DEEDS[action.verb]


def _text(action: Action, readable: bool) -> str | None:
    if action.verb != Verb.NOTE:
        return action.reason
    return unseal(action.sealed_note).decode() if readable and action.sealed_note else None
