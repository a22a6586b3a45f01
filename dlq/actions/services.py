from collections.abc import Collection

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.utils import timezone

from consumers.models import Consumer
from controlplane.accounts.models import User
from controlplane.accounts.policy import Permission, token_refusal
from controlplane.audit import chain
from controlplane.encryption import seal
from controlplane.errors import Conflict
from controlplane.jobs.tasks import enqueue
from dlq import access
from dlq.actions import prose, running
from dlq.actions.rules import RULES, Verb, assignee_refusal
from dlq.actions.scope import Choice, Scope, nothing_left, require_no_more, scope_of
from dlq.models import Action, FailureGroup


@transaction.atomic
def act(
    *,
    actor: User,
    verb: str,
    choice: Choice,
    reason: str = "",
    note: str = "",
    assignee: User | None = None,
    up_to: int | None = None,
    expected: int | None = None,
) -> Action:
    """`up_to` and `expected` hold the action to the scope that the actor was shown."""
    scope = scope_of(actor, RULES[verb], choice.letters, up_to)
    scope.require(expected)
    prose.check("reason", reason, required=verb == Verb.DISCARD)
    _require_assignable(assignee, list(scope.counts))
    sealed_note = _sealed(note) if verb == Verb.NOTE else None
    action = Action(
        verb=verb,
        actor=actor,
        reason=reason,
        assignee=assignee,
        sealed_note=sealed_note,
        criteria=choice.criteria,
    )
    return start(action, scope)


def start(action: Action, scope: Scope) -> Action:
    """Finishes a small action in the caller's transaction, and leaves a large one to a job."""
    action.left_out = scope.left_out
    action.save()
    action.total = running.freeze(action, scope.letters)
    require_no_more(action.total, scope.total)
    if action.total > running.BATCH_SIZE:
        action.job = enqueue("action", action.pk)
        action.save()
        running.record(action, f"{action.verb}-started", running.sizes(action.batches.all()))
        return action
    action.save()
    for batch in running.waiting(action.pk):
        running.run(action, batch, batch.consumer.locked())
    if not action.done:
        raise Conflict(nothing_left(action.left_out))
    running.end(action, Action.State.FINISHED)
    return action


def cancel_refusal(actor: User, action: Action) -> str | None:
    """Whoever began it may stop it whatever their roles are now, but not with a lesser token."""
    consumers = Consumer.objects.filter(pk__in=action.batches.values("consumer"))
    if actor.pk == action.actor_id:
        refusals = (token_refusal(actor, Permission.TRIAGE, consumer) for consumer in consumers)
    else:
        refusals = (RULES[action.verb].refusal(actor, consumer) for consumer in consumers)
    return next(filter(None, refusals), None)


@transaction.atomic
def cancel(*, actor: User, action: Action) -> Action:
    """What is done stays done."""
    action = running.locked(action.pk)
    if refusal := cancel_refusal(actor, action):
        raise PermissionDenied(refusal)
    if action.state != Action.State.RUNNING:
        raise Conflict(f"It is already {action.state}.")
    spared = running.sizes(running.waiting(action.pk))
    running.end(action, Action.State.CANCELLED)
    for consumer, number in spared.items():
        deed = f"dead-letters.{action.verb}-cancelled"
        chain.append(actor, deed, action, consumer=consumer, details={"not_reached": number})
    return action


@transaction.atomic
def assign_group(*, actor: User, group: FailureGroup, assignee: User | None) -> Action:
    consumer = group.consumer.locked()
    access.require(actor, Permission.TRIAGE, consumer)
    _require_assignable(assignee, [consumer])
    row = FailureGroup.objects.filter(pk=group.pk)
    before = row.values_list("assignee__username", flat=True).first()
    if not row.exclude(assignee=assignee).update(assignee=assignee):
        raise Conflict(f"It is already assigned to {assignee or 'nobody'}.")
    action = Action(verb=Verb.ASSIGN, actor=actor, assignee=assignee)
    return _on_group(action, group, {"assignee": chain.changed(before, assignee and str(assignee))})


@transaction.atomic
def note_group(*, actor: User, group: FailureGroup, note: str) -> Action:
    access.require(actor, Permission.TRIAGE, group.consumer.locked())
    return _on_group(Action(verb=Verb.NOTE, actor=actor, sealed_note=_sealed(note)), group, {})


@transaction.atomic
def act_on_groups(
    *,
    actor: User,
    verb: str,
    groups: Collection[FailureGroup],
    note: str = "",
    assignee: User | None = None,
) -> list[Action]:
    """Assigns or notes all of them, or none."""
    for pk in sorted({group.consumer_id for group in groups}):
        Consumer(pk=pk).locked()
    if verb == Verb.NOTE:
        return [note_group(actor=actor, group=group, note=note) for group in groups]
    # If none is left, each says that it is assigned already.
    others = [group for group in groups if group.assignee != assignee] or groups
    return [assign_group(actor=actor, group=group, assignee=assignee) for group in others]


def _on_group(action: Action, group: FailureGroup, details: chain.Details) -> Action:
    action.group, action.state, action.ended_at = group, Action.State.FINISHED, timezone.now()
    action.save()
    deed = f"failure-group.{RULES[action.verb].past}"
    chain.append(action.actor, deed, group, consumer=group.consumer.name, details=details)
    return action


def _require_assignable(assignee: User | None, consumers: list[Consumer]) -> None:
    for consumer in consumers:
        if refusal := assignee_refusal(assignee, consumer):
            raise ValidationError({"assignee": refusal})


def _sealed(note: str) -> bytes:
    prose.check("note", note)
    return seal(note.encode())
