"""Asking for a plan, steering it and ending it. Each change is made under the consumer's lock."""

import json
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from consumers import control, timeline
from consumers.registry.models import Consumer
from consumers.reprocessing import drafts, scope
from consumers.reprocessing.models import Backfill, Plan, Reset
from controlplane.accounts.models import User
from controlplane.accounts.policy import Permission, require
from controlplane.approvals import services as approvals
from controlplane.audit import chain
from controlplane.digests import digest_of
from controlplane.errors import Conflict
from controlplane.jobs.tasks import enqueue

P = TypeVar("P", bound=Plan)

_STEPPING_OUT = timedelta(minutes=5)
_STOPPING_BY_HAND = timedelta(hours=1)


def preview(*, actor: User, kind: type[P], consumer: Consumer, **terms: Any) -> P:
    """It puts load on the brokers, so it is for those who could ask."""
    require(actor, Permission.OPERATE, consumer)
    draft: Callable[..., Any] = drafts.reset if kind is Reset else drafts.backfill
    plan: P = draft(consumer=consumer, **terms)
    return plan


def ask(
    *, actor: User, kind: type[P], consumer: Consumer, reason: str, **terms: Any
) -> tuple[P, bool]:
    """Also says whether it is new: a request that is repeated gives the plan that it made."""
    request = json.dumps(terms, sort_keys=True, default=str)
    return _ask(
        actor,
        kind,
        consumer,
        reason,
        request,
        lambda: preview(actor=actor, kind=kind, consumer=consumer, **terms),
    )


def ask_to_undo(*, actor: User, reset: Reset, reason: str) -> tuple[Reset, bool]:
    return _ask(actor, Reset, reset.consumer, reason, str(reset), lambda: drafts.undoing(reset))


def _ask(
    actor: User,
    kind: type[P],
    consumer: Consumer,
    reason: str,
    request: str,
    draft: Callable[[], P],
) -> tuple[P, bool]:
    require(actor, Permission.OPERATE, consumer)
    if not reason.strip():
        raise ValidationError({"reason": "Say why."})
    request_digest = digest_of([actor.pk, reason, request])
    if repeated := _standing(kind, consumer, request_digest):
        return repeated, False
    plan = draft()  # It waits for Kafka, so no lock is held yet.
    with transaction.atomic():
        consumer = plan.consumer = consumer.locked()
        require(actor, Permission.OPERATE, consumer)
        if repeated := _standing(kind, consumer, request_digest):
            return repeated, False
        if problem := scope.lapse(plan):
            raise Conflict(problem)
        plan.request_digest = request_digest
        plan.approval = approvals.request(
            kind=plan.kind,
            title=f"{plan.kind.capitalize()} {consumer} {plan.aim}: {plan.size}",
            digest=plan.digest(),
            cluster=consumer.cluster,
            consumer=consumer.name,
            team=consumer.team,
            requested_by=actor,
            reason=reason,
        )
        plan.save()
        summary = f"{actor} asked for {plan}, {plan.aim}: {reason}"
        timeline.note(consumer, f"{plan.kind}-asked", summary)
        record(actor, plan, "asked", reason, aim=plan.aim, digest=plan.approval.digest)
    return plan, True


def _standing(kind: type[P], consumer: Consumer, request_digest: str) -> P | None:
    live = kind._default_manager.filter(consumer=consumer, ended_at=None).first()
    if live and live.request_digest != request_digest:
        raise Conflict(f"{consumer} already has {live}. Let it end, or cancel it.")
    return live


def start(plan: Plan) -> None:
    """For the transaction that approves it."""
    definition = plan.consumer.definition
    plan.started_at, plan.job = timezone.now(), enqueue(plan.kind, plan.pk)
    if isinstance(plan, Reset):
        # A static member keeps its place until its session has timed out. Under KIP-848 that is
        # the broker's timeout, 45 s by default, which the five minutes cover.
        leaving = definition.session_timeout_ms / 1000 + definition.shutdown_grace_seconds
        limit = _STEPPING_OUT + timedelta(seconds=leaving)
        plan.state = "waiting"
        plan.waits_until = plan.started_at + (limit if definition.is_managed else _STOPPING_BY_HAND)
    else:
        plan.state = "running"
        timeline.note(plan.consumer, "backfill", f"{str(plan).capitalize()} began, {plan.aim}.")
    plan.save()
    control.announce(plan.consumer)


def cancel_obstacle(plan: Plan) -> str | None:
    if plan.ended_at:
        return "It has ended."
    if plan.state == "pending":
        return "It has not begun. Withdraw it, or have it sent back."
    if plan.state == "altering":
        return "Its offsets are being changed. Undo it once it has ended."
    return None


@transaction.atomic
def cancel(*, actor: User, plan: P, reason: str = "") -> P:
    plan = plan.locked()
    require(actor, Permission.OPERATE, plan.consumer)
    if plan.state == "cancelled":
        return plan
    if problem := cancel_obstacle(plan):
        raise Conflict(problem)
    left = "No offset was changed." if isinstance(plan, Reset) else "What it has handled stays so."
    end(plan, "cancelled", f"{actor} cancelled it. {left}", actor, reason)
    return plan


def pause(*, actor: User, plan: Backfill, reason: str = "") -> Backfill:
    return _switch(actor, plan, "paused", "paused", reason)


def resume(*, actor: User, plan: Backfill, reason: str = "") -> Backfill:
    return _switch(actor, plan, "running", "resumed", reason)


@transaction.atomic
def _switch(actor: User, plan: Backfill, state: str, did: str, reason: str) -> Backfill:
    plan = plan.locked()
    require(actor, Permission.OPERATE, plan.consumer)
    if plan.state not in ("running", "paused"):
        raise Conflict("It has ended." if plan.ended_at else "It has not been approved.")
    if plan.state != state:
        change = chain.change(plan, {"state": state})
        plan.trail = []
        plan.save()
        control.announce(plan.consumer)
        timeline.note(plan.consumer, f"backfill-{did}", f"{actor} {did} {plan}.")
        record(actor, plan, did, reason, **change)
    return plan


def end(plan: Plan, state: str, ending: str, actor: User | None = None, reason: str = "") -> None:
    """Every started plan ends here, so its instances are always told. It must be locked."""
    change = chain.change(plan, {"state": state})
    plan.ending, plan.ended_by, plan.ended_at = ending, actor, timezone.now()
    plan.save()
    control.announce(plan.consumer)
    has_moved = isinstance(plan, Reset) and plan.kept
    kind = "reset" if has_moved else f"{plan.kind}-ended"
    timeline.note(plan.consumer, kind, f"{str(plan).capitalize()} {_ENDINGS[state]}. {ending}")
    record(actor, plan, state, reason, ending=ending, **change)


def record(actor: User | None, plan: Plan, did: str, reason: str = "", **details: Any) -> None:
    chain.append(
        actor,
        f"{plan.kind}.{did}",
        plan,
        consumer=plan.consumer.name,
        reason=reason,
        details={"group": plan.group, **details},
    )


_ENDINGS = {"done": "is done", "failed": "failed", "cancelled": "has ended"}
