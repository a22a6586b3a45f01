"""Purges, on request, all that a consumer's dead letters hold of one key.

The key is never stored, logged or put in an address.
"""

import re
from dataclasses import dataclass

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Count, Q, QuerySet

from consumers.models import Consumer
from controlplane.accounts.models import User
from controlplane.accounts.policy import Permission
from controlplane.audit import chain
from controlplane.encryption import unseal
from controlplane.errors import Conflict
from controlplane.wording import count
from dlq import access
from dlq.actions import prose, services
from dlq.actions.rules import RULES, State, Verb
from dlq.actions.scope import NOT_RECORDED, require_no_more, scope_of
from dlq.models import Action, ActionBatch, BlockingRecord, DeadLetter
from dlq.privacy.terms import key_term
from dlq.records import Record

ENCODINGS = [("text", "Text"), ("hex", "Hexadecimal bytes")]


@dataclass(frozen=True)
class Holdings:
    """What Towpath has of a key."""

    total: int
    open: int
    in_replay: int
    blocking_copies: int
    notes: int
    """Those that name the key."""
    unread: int
    """The consumer's dead letters whose original, and so perhaps whose key, is not yet known."""

    @property
    def obstacle(self) -> str | None:
        if self.in_replay:
            return (
                f"A replay holds {count(self.in_replay, 'dead letter')} of this key. "
                "Send the replay back or let it finish, then purge."
            )
        if not (self.total or self.blocking_copies or self.notes):
            return "Towpath holds nothing of this key for this consumer."
        return None


def read_key(key: str, encoding: str) -> bytes:
    try:
        found = bytes.fromhex(key) if encoding == "hex" else key.encode()
    except ValueError as error:
        raise ValidationError({"key": "Write two hexadecimal digits for each byte."}) from error
    if not found:
        raise ValidationError({"key": "Give the key."})
    return found


@transaction.atomic
def look_up(*, actor: User, consumer: Consumer, key: bytes, reason: str) -> Holdings:
    """It also finds a masked key, which a search would not. So it is audited, as a reveal is."""
    _check(actor, consumer, key, reason)
    found = _holdings(consumer, key)
    chain.append(
        actor,
        "dead-letters.key-looked-up",
        consumer,
        consumer=consumer.name,
        reason=reason,
        details={"records": found.total, "open": found.open},
    )
    return found


@transaction.atomic
def purge(
    *, actor: User, consumer: Consumer, key: bytes, reason: str, total: int, open: int = 0
) -> Action:
    """`total` and `open` are how many the actor has agreed to lose. Open ones are discarded."""
    consumer = consumer.locked()
    _check(actor, consumer, key, reason)
    found = _holdings(consumer, key)
    if found.open > open:
        raise Conflict(
            f"The key has {count(found.open, 'open dead letter')}, which could never be replayed. "
            "Confirm that number."
        )
    require_no_more(found.total, total)
    if found.obstacle:
        raise Conflict(found.obstacle)
    BlockingRecord.objects.filter(pk__in=_blocking_copies(consumer, key)).update(
        sealed_record=b"", absence="Its copy was purged on request."
    )
    Action.objects.filter(pk__in=_notes_naming(consumer, key)).update(sealed_note=None)
    action = Action(verb=Verb.PURGE, actor=actor, reason=reason, criteria={"key": NOT_RECORDED})
    if found.total:
        services.start(action, scope_of(actor, RULES[Verb.PURGE], _letters(consumer, key)))
    else:
        action.state, action.ended_at = Action.State.FINISHED, action.asked_at
        action.save()
    details = {"records": found.total, "open": found.open, "notes": found.notes}
    details["blocking_copies"] = found.blocking_copies
    deed = "dead-letters.key-purge-asked"
    chain.append(actor, deed, action, consumer=consumer.name, reason=reason, details=details)
    return action


def _check(actor: User, consumer: Consumer, key: bytes, reason: str) -> None:
    access.require(actor, Permission.PURGE, consumer)
    prose.check("reason", reason)
    if _names(reason.encode(), key):
        raise ValidationError({"reason": "Leave the key out: the audit log keeps this for ever."})


def _names(text: bytes, key: bytes) -> bool:
    spellings = b"|".join(map(re.escape, (key, key.hex().encode())))
    return bool(re.search(rb"(?<!\w)(?:%b)(?!\w)" % spellings, text, re.IGNORECASE))


def _holdings(consumer: Consumer, key: bytes) -> Holdings:
    by_state = dict(_letters(consumer, key).values_list("state").annotate(Count("pk")))
    return Holdings(
        total=sum(by_state.values()),
        open=by_state.get(State.OPEN, 0),
        in_replay=by_state.get(State.IN_REPLAY, 0),
        blocking_copies=len(_blocking_copies(consumer, key)),
        notes=len(_notes_naming(consumer, key)),
        unread=DeadLetter.objects.filter(
            consumer=consumer, source=DeadLetter.Source.WANTED
        ).count(),
    )


def _letters(consumer: Consumer, key: bytes) -> QuerySet[DeadLetter]:
    return DeadLetter.objects.filter(consumer=consumer, key_hash=key_term(key))


def _blocking_copies(consumer: Consumer, key: bytes) -> list[int]:
    copies = BlockingRecord.objects.filter(consumer=consumer).values_list("pk", "sealed_record")
    return [pk for pk, sealed in copies if sealed and Record.unsealed(sealed).key == key]


def _notes_naming(consumer: Consumer, key: bytes) -> list[int]:
    on_letters = ActionBatch.objects.filter(consumer=consumer).values("action")
    notes = Action.objects.filter(Q(group__consumer=consumer) | Q(pk__in=on_letters))
    written = notes.exclude(sealed_note=None).values_list("pk", "sealed_note")
    return [pk for pk, sealed in written.iterator() if sealed and _names(unseal(sealed), key)]
