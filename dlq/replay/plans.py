"""Freezes a choice of dead letters into a plan."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet

from consumers.clearance import cleared_topics
from consumers.models import Consumer
from controlplane.accounts.models import User
from controlplane.accounts.policy import Permission
from controlplane.approvals import services as approvals
from controlplane.audit import chain
from controlplane.digests import digest_of
from controlplane.errors import Conflict
from controlplane.wording import count
from dlq import access, states
from dlq.filters import DeadLetterFilter
from dlq.models import DeadLetter, Replay, ReplayItem

MAX_RECORDS = 100_000


def obstacle(consumer: Consumer) -> str | None:
    if consumer.retired_at:
        return f"{consumer} is retired, so nothing would read a replay."
    if consumer.approved and consumer.definition.replay_topic in cleared_topics(consumer):
        return None
    return "Only an approved, managed consumer can take a replay."


def refusal(actor: User, consumer: Consumer) -> str | None:
    return obstacle(consumer) or access.refusal(actor, Permission.OPERATE, consumer)


def matching(actor: User, consumer: Consumer, criteria: Mapping[str, Any]) -> QuerySet[DeadLetter]:
    """The consumer's dead letters that meet the criteria, which are the list's filters."""
    if unknown := criteria.keys() - DeadLetterFilter.base_filters.keys():
        raise ValidationError({"filter": f"There is no filter {', '.join(sorted(unknown))}."})
    chosen = DeadLetterFilter(criteria, DeadLetter.objects.filter(consumer=consumer), actor=actor)
    if not chosen.is_valid():
        raise ValidationError({"filter": [f"{k}: {v[0]}" for k, v in chosen.errors.items()]})
    letters: QuerySet[DeadLetter] = chosen.qs
    return letters


def replayable(letters: QuerySet[DeadLetter]) -> QuerySet[DeadLetter]:
    return letters.filter(state=DeadLetter.State.OPEN, is_whole=True)


def plan_digest(consumer: Consumer, target: str, ids: list[int]) -> str:
    """Ids stand for content, since the database refuses to change a dead letter's bytes."""
    return digest_of([consumer.cluster.name, consumer.name, target, ids])


@transaction.atomic
def ask(
    *,
    actor: User,
    consumer: Consumer,
    reason: str,
    letters: QuerySet[DeadLetter],
    expected: int | None = None,
) -> Replay:
    """Plans those of `letters` that can be replayed. `expected` is how many the actor means."""
    consumer = consumer.locked()
    access.require(actor, Permission.OPERATE, consumer)
    if problem := obstacle(consumer):
        raise Conflict(problem)
    ids = _choose(letters.filter(consumer=consumer), expected)
    target = consumer.definition.replay_topic or ""
    approval = approvals.request(
        kind="replay",
        title=f"Replay of {count(len(ids), 'dead letter')} to {consumer}",
        digest=plan_digest(consumer, target, ids),
        cluster=consumer.cluster,
        consumer=consumer.name,
        team=consumer.team,
        requested_by=actor,
        reason=reason,
    )
    replay = Replay.objects.create(
        consumer=consumer, approval=approval, target=target, total=len(ids)
    )
    items = (ReplayItem(replay=replay, number=n, dead_letter_id=pk) for n, pk in enumerate(ids))
    ReplayItem.objects.bulk_create(items, batch_size=5000)
    states.move(consumer, letters_of(replay), DeadLetter.State.OPEN, DeadLetter.State.IN_REPLAY)
    details = {"records": len(ids), "target": target, "digest": approval.digest}
    chain.append(
        actor, "replay.asked", replay, consumer=consumer.name, reason=reason, details=details
    )
    return replay


def letters_of(replay: Replay) -> QuerySet[DeadLetter]:
    return DeadLetter.objects.filter(replay_items__replay=replay)


def _choose(letters: QuerySet[DeadLetter], expected: int | None) -> list[int]:
    # The origin's order is a key's order, also for a record that has failed more than once.
    ordered = replayable(letters).order_by(
        "origin_topic", "origin_partition", "origin_offset", "pk"
    )
    ids = list(ordered.values_list("pk", flat=True)[: MAX_RECORDS + 1])
    if len(ids) > MAX_RECORDS:
        raise Conflict(f"A replay holds up to {MAX_RECORDS:,} records. Narrow the choice.")
    if expected is not None and len(ids) != expected:
        raise Conflict(
            f"{len(ids):,} of the {expected:,} chosen can be replayed now. Each must be this "
            "consumer's, open, whole, and in no other replay."
        )
    if not ids:
        raise Conflict("No dead letter that is open and whole matches.")
    return ids
