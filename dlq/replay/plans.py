"""Freezes a choice of dead letters into a plan, and asks for its approval."""

from contextlib import suppress

import msgspec
from django.core.exceptions import ValidationError
from django.db import connection, transaction

from consumers.models import Consumer
from controlplane.accounts.models import User
from controlplane.accounts.policy import Permission
from controlplane.approvals import services as approvals
from controlplane.audit import chain
from controlplane.errors import Conflict
from controlplane.wording import count
from dlq import access
from dlq.models import Repair, Replay
from dlq.replay import drafts, freezing, holding, receivers, targets
from dlq.replay.drafts import Draft, Facts, Letters
from dlq.replay.targets import Target

DEFAULT_RATE, MAX_RATE = 100, 1_000_000
DEFAULT_CANARY, MAX_CANARY = 10, 1000

_CHANGED = "The choice changed while it was being frozen. Try again."


def refusal(actor: User, consumer: Consumer) -> str | None:
    return targets.obstacle(consumer) or access.refusal(actor, Permission.OPERATE, consumer)


def take_turn(consumer: Consumer) -> Consumer:
    """The consumer afresh, once no other transaction is making a plan for it."""
    with connection.cursor() as cursor:
        cursor.execute("select pg_advisory_xact_lock(hashtext('plans'), %s::int)", [consumer.pk])
    return Consumer.objects.get(pk=consumer.pk)


@transaction.atomic
def ask(
    *,
    actor: User,
    consumer: Consumer,
    letters: Letters,
    reason: str,
    rate: int | None = DEFAULT_RATE,
    canary: int = DEFAULT_CANARY,
    target: str = "",
    expected: int | None = None,
    up_to: int | None = None,
    request_digest: str = "",
) -> Replay:
    """Plans those of `letters` that can be replayed. `expected` and `up_to` hold it to what a
    preview showed. A `rate` of None is no limit.

    All the work that grows with the plan comes before the consumer's lock, which its pauses, its
    reports and ingest need too."""
    consumer = take_turn(consumer)
    access.require(actor, Permission.OPERATE, consumer)
    _check_terms(reason, rate, canary)
    basis = _basis(consumer)
    draft = draft_for(consumer, letters, target, up_to)
    _check_scope(draft, expected)
    facts = draft.facts
    replay = Replay(
        consumer=consumer,
        request_digest=request_digest,
        target=draft.target.topic,
        to_origin=draft.target.to_origin,
        total=facts.total,
        rate=rate,
        canary=min(canary, facts.total),
        facts=msgspec.to_builtins(facts),
    )
    repairers = {pk for repair in draft.repairs.only("authors") for pk in repair.authors}
    is_complete = freezing.freeze(replay, draft.letters) == facts.total
    if not (digest := is_complete and freezing.digest(replay)):
        raise Conflict(_CHANGED)
    replay.approval = approval = approvals.request(
        kind="replay",
        title=f"Replay of {count(facts.total, 'dead letter')} to {consumer}",
        digest=digest,
        cluster=consumer.cluster,
        consumer=consumer.name,
        team=consumer.team,
        requested_by=actor,
        reason=reason,
    )
    replay.save(force_insert=True)
    if repairers:
        approvals.name_coauthors(approval, User.objects.filter(pk__in=repairers))
    receivers.ask_consents(approval, receivers_of(replay))
    connection.check_constraints()  # Or every item's keys would be checked at the commit.
    if _basis(consumer.locked()) != basis:
        raise Conflict(_CHANGED)
    holding.follow(replay)
    details = {
        "records": facts.total,
        "repaired": facts.repaired,
        "target": replay.target,
        "rate": rate,
        "canary": replay.canary,
        "digest": approval.digest,
    }
    chain.append(
        actor, "replay.asked", replay, consumer=consumer.name, reason=reason, details=details
    )
    return replay


def draft_for(
    consumer: Consumer, letters: Letters, target: str = "", up_to: int | None = None
) -> Draft:
    if problem := targets.obstacle(consumer):
        raise Conflict(problem)
    return drafts.draft(consumer, letters, target, up_to)


def facts_of(replay: Replay) -> Facts:
    return msgspec.convert(replay.facts, Facts)


def target_of(replay: Replay) -> Target:
    return Target(replay.target, replay.to_origin)


def receivers_of(replay: Replay) -> list[receivers.Receiver]:
    return receivers.receivers(replay.consumer, target_of(replay), facts_of(replay))


def ask_newcomers() -> None:
    """A group may begin to read the target while a plan waits."""
    for replay in Replay.objects.filter(state=Replay.State.PENDING):
        if receivers.unasked(replay.approval, receivers_of(replay)):
            with suppress(Conflict), transaction.atomic():
                approval, _ = approvals.lock_pending(replay.approval)
                receivers.ask_consents(approval, receivers_of(replay))


def _basis(consumer: Consumer) -> object:
    """What a plan rests on that its digest would not notice a change in."""
    repairs = Repair.objects.filter(dead_letter__consumer=consumer).values_list("pk", "edited_at")
    return consumer.approved_id, consumer.retired_at, set(repairs)


def _check_terms(reason: str, rate: int | None, canary: int) -> None:
    if not reason.strip():
        raise ValidationError({"reason": "Say what was wrong, and why it will work now."})
    if rate is not None and not 1 <= rate <= MAX_RATE:
        raise ValidationError({"rate": f"Give from 1 to {MAX_RATE:,} records a second."})
    if not 1 <= canary <= MAX_CANARY:
        raise ValidationError({"canary": f"A canary has from 1 to {MAX_CANARY:,} records."})


def _check_scope(draft: Draft, expected: int | None) -> None:
    facts = draft.facts
    if draft.obstacle:
        raise Conflict(draft.obstacle)
    if expected not in (None, facts.total):
        said = f"{count(facts.total, 'dead letter')} can be replayed now, not {expected:,}."
        raise Conflict(
            " ".join([said, *(f"{n:,} left out: {w}" for w, n in facts.left_out.items())])
        )
