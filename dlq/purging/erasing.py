"""Erases all that came from dead letters' payloads. Their rows and history stay."""

from django.db.models import Case, F, Value, When
from django.utils import timezone

from consumers.models import Consumer
from dlq.models import Action, ActionBatch, DeadLetter, Repair, ReplayItem

Source = DeadLetter.Source


def erase(consumer: Consumer, ids: list[int], *, on_request: bool = False) -> None:
    """The caller holds the consumer's lock, and has checked that all are closed and not purged.

    The triggers in `groups.counting` take the keys out of each group, and its message with its
    last payload.
    """
    DeadLetter.objects.filter(pk__in=ids).update(
        purged_at=timezone.now(),
        sealed_record=None,
        sealed_original=None,
        sealed_glance=None,
        key_hash=None,
        terms=None,
        awaited_schema="",
        source=Case(When(source=Source.WANTED, then=Value(Source.GONE)), default=F("source")),
    )
    Repair.objects.filter(dead_letter__in=ids).delete()
    repaired = ReplayItem.objects.filter(dead_letter__in=ids).exclude(sealed_repair=None)
    repaired.update(sealed_repair=None)
    _erase_notes(consumer, ids, on_request)
    groups = DeadLetter.objects.filter(pk__in=ids).values("group")
    Action.objects.filter(group__in=groups, group__kept=0).update(sealed_note=None)


def _erase_notes(consumer: Consumer, ids: list[int], on_request: bool) -> None:
    """A note goes with the last of its dead letters, or with any that is purged on request."""
    batches = ActionBatch.objects.touching(consumer, ids).filter(action__sealed_note__isnull=False)
    erased = set(ids)
    for action_id, noted in batches.order_by("action").values_list("action", "ids"):
        note = Action.objects.select_for_update(no_key=True).get(pk=action_id)
        note.purged += len(erased.intersection(noted))
        note.drop_spent_note()
        if on_request:
            note.sealed_note = None
        note.save(update_fields=["purged", "sealed_note"])
