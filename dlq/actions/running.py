"""Freezes an action's dead letters into batches, and works through them.

Locks are taken in this order: the job, consumers by id, the action, the audit log.
"""

from collections import Counter
from dataclasses import replace
from typing import Any

from django.db import connection, transaction
from django.db.models import Q, QuerySet, Sum
from django.utils import timezone

from consumers.models import Consumer
from controlplane.accounts.models import User
from controlplane.audit import chain
from controlplane.jobs.leases import Lease
from dlq import states
from dlq.actions.rules import RULES, State, Verb, assignee_refusal
from dlq.models import Action, ActionBatch, DeadLetter
from dlq.purging.erasing import erase

BATCH_SIZE = 1000
"""Ingest waits for a batch of its consumer, so one must be quick."""
_BATCHES_IN_A_STEP = 10

_FREEZE = """
    INSERT INTO dlq_actionbatch (action_id, consumer_id, ids, span)
    SELECT %s, consumer_id, array_agg(id), int8range(min(id), max(id), '[]')
    FROM (
        SELECT *, (row_number() OVER (PARTITION BY consumer_id ORDER BY id) - 1) / %s AS batch
        FROM ({letters}) AS letters (consumer_id, id)
    ) AS numbered
    GROUP BY consumer_id, batch
    ORDER BY consumer_id, batch
    RETURNING cardinality(ids)
"""


def freeze(action: Action, letters: QuerySet[DeadLetter]) -> int:
    sql, parameters = letters.values_list("consumer_id", "pk").query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute(_FREEZE.format(letters=sql), [action.pk, BATCH_SIZE, *parameters])
        return sum(size for (size,) in cursor)


def waiting(action_id: int) -> QuerySet[ActionBatch]:
    batches = ActionBatch.objects.filter(action=action_id, run_at=None)
    return batches.select_related("consumer").order_by("pk")


def locked(action_id: int) -> Action:
    return Action.objects.select_for_update(no_key=True).get(pk=action_id)


def run_job(lease: Lease) -> bool:
    """Each batch commits with its count, so a worker that dies loses and repeats nothing."""
    action_id = lease.job.subject_id
    for batch in waiting(action_id)[:_BATCHES_IN_A_STEP]:
        with transaction.atomic():
            lease.renew()
            consumer, action = batch.consumer.locked(), locked(action_id)
            if action.state != Action.State.RUNNING:
                return True
            run(action, batch, consumer)
            if action.reached == action.total:
                end(action, Action.State.FINISHED)
    return not waiting(action_id).exists()


def run(action: Action, batch: ActionBatch, consumer: Consumer) -> None:
    """Judges each dead letter afresh, under its consumer's lock. That is what keeps two people
    from acting on one twice."""
    verdicts = _verdicts(action, batch, consumer)
    batch.ids = [pk for pk, obstacle in verdicts.items() if not obstacle]
    batch.run_at = timezone.now()
    batch.save(update_fields=["ids", "run_at"])
    if batch.ids:
        _apply(action, consumer, batch.ids)
    action.reached += len(verdicts)
    action.done += len(batch.ids)
    action.left_out = dict(Counter(action.left_out) + Counter(filter(None, verdicts.values())))
    action.save(update_fields=["reached", "done", "left_out"])


def end(action: Action, state: Action.State) -> None:
    action.state, action.ended_at = state, timezone.now()
    action.drop_spent_note()
    action.save(update_fields=["state", "ended_at", "sealed_note"])
    done = sizes(action.batches.exclude(run_at=None))
    waiting(action.pk).delete()
    record(action, RULES[action.verb].past, done, left_out=sum(action.left_out.values()))


def sizes(batches: QuerySet[ActionBatch]) -> dict[str, int]:
    """How many dead letters they hold, by consumer."""
    by_consumer = batches.values_list("consumer__name").order_by("consumer__name")
    return dict(by_consumer.annotate(Sum("ids__len")))


def record(action: Action, deed: str, counts: dict[str, int], **more: Any) -> None:
    """One audit event for each consumer, however many of its dead letters there are."""
    details = {"filter": action.criteria, **more}
    if action.verb == Verb.ASSIGN:
        details["assignee"] = action.assignee and action.assignee.username
    for consumer, number in counts.items():
        chain.append(
            action.actor,
            f"dead-letters.{deed}",
            action,
            consumer=consumer,
            reason=action.reason,
            details={"records": number, **details},
        )


def _verdicts(action: Action, batch: ActionBatch, consumer: Consumer) -> dict[int, str]:
    """Why each dead letter is left out, or an empty sentence."""
    rule, actor = RULES[action.verb], User.objects.get(pk=action.actor_id)
    if refusal := rule.refusal(actor, consumer) or assignee_refusal(action.assignee, consumer):
        return dict.fromkeys(batch.ids, f"{consumer}: {refusal}")
    if action.verb == Verb.ASSIGN:
        already = f"Already assigned to {action.assignee or 'nobody'}."
        rule = replace(rule, obstacles={already: Q(assignee=action.assignee)})
    if action.verb == Verb.PURGE:
        restored = Q(state=State.OPEN, pk__in=_restored_since(action, batch))
        rule = replace(rule, obstacles={**rule.obstacles, "Restored meanwhile.": restored})
    return dict(DeadLetter.objects.filter(pk__in=batch.ids).values_list("pk", rule.obstacle))


def _restored_since(action: Action, batch: ActionBatch) -> list[int]:
    """Nobody has agreed to lose these while they are open."""
    touching = ActionBatch.objects.touching(batch.consumer, batch.ids)
    restores = touching.filter(action__verb=Verb.RESTORE, run_at__gt=action.asked_at)
    return [pk for ids in restores.values_list("ids", flat=True) for pk in ids]


def _apply(action: Action, consumer: Consumer, ids: list[int]) -> None:
    """A note needs nothing: the batch itself ties it to its dead letters."""
    letters = DeadLetter.objects.filter(pk__in=ids)
    match action.verb:
        case Verb.ASSIGN:
            letters.update(assignee=action.assignee)
        case Verb.DISCARD:
            states.move(consumer, letters, State.OPEN, State.DISCARDED)
        case Verb.RESTORE:
            states.move(consumer, letters, State.DISCARDED, State.OPEN)
        case Verb.PURGE:
            states.move(consumer, letters, State.OPEN, State.DISCARDED)
            erase(consumer, ids, on_request=True)
