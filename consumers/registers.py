"""What the audit log asks of this app."""

from collections.abc import Collection, Iterable
from datetime import datetime

from django.utils import timezone

from consumers.pauses.models import Pause
from consumers.registry.models import Consumer
from consumers.reprocessing.models import Backfill, Plan, Reset
from controlplane.audit.entries import Facts


def team_of(consumer: str) -> str:
    return Consumer.objects.filter(name=consumer).values_list("team__name", flat=True).first() or ""


def pauses(ids: Collection[int]) -> dict[int, Facts]:
    found = Pause.objects.filter(pk__in=ids).select_related("owner", "ended_by")
    return {pause.pk: _of_pause(pause) for pause in found}


def backfills(ids: Collection[int]) -> dict[int, Facts]:
    found = Backfill.objects.filter(pk__in=ids).select_related("ended_by")
    return {plan.pk: _of_plan(plan) for plan in found}


def resets(ids: Collection[int]) -> dict[int, Facts]:
    found = Reset.objects.filter(pk__in=ids).select_related("ended_by")
    return {plan.pk: _of_plan(plan) for plan in found}


def under_way(at: datetime) -> dict[str, Iterable[int]]:
    rows = {
        "pause": Pause.objects.filter(asked_at__lt=at),
        "backfill": Backfill.objects.filter(approval__requested_at__lt=at),
        "reset": Reset.objects.filter(approval__requested_at__lt=at),
    }
    return {
        kind: earlier.exclude(ended_at__lt=at).values_list("pk", flat=True)
        for kind, earlier in rows.items()
    }


def _of_pause(pause: Pause) -> Facts:
    end = pause.end(timezone.now())
    open_state = "overdue" if pause.is_overdue else "paused" if pause.in_effect_at else "asked"
    where = ", made elsewhere" if pause.is_made_elsewhere else ""
    return Facts(
        what=f"{pause.scope}{where}. To resume: {pause.resume_plan}",
        state="ended" if end else open_state,
        outcome="" if pause.in_effect_at or not end else "It was never seen to be in effect.",
        started_at=pause.asked_at,
        ended_at=end,
        ended_by=str(pause.ended_by or ""),
        owner=pause.owner.username,
        deadline=pause.deadline,
        overdue=pause.deadline < end if end else pause.is_overdue,
    )


def _of_plan(plan: Plan) -> Facts:
    return Facts(
        what=f"{plan.aim}: {plan.size}",
        state=plan.state,
        outcome=plan.ending,
        url=plan.get_absolute_url(),
        started_at=plan.started_at,
        ended_at=plan.ended_at,
        ended_by=str(plan.ended_by or ""),
    )
