"""Where a plan stands, from PostgreSQL alone."""

from collections import Counter
from dataclasses import dataclass, field

from django.utils import timezone

from consumers.reprocessing.models import Backfill, Plan, Reset
from consumers.telemetry.models import Instance
from controlplane.clusters.models import FRESH_FOR, is_recent
from controlplane.wording import count, span
from towpath.wire.report import BackfillState

OUTCOMES = ("applied", "duplicate", "stale", "parked", "skipped", "early", "failed", "missing")


@dataclass(frozen=True)
class Progress:
    sentence: str
    seconds_left: float | None = None
    counts: dict[str, int] = field(default_factory=dict)


def progress_of(plan: Plan) -> Progress:
    counts = counts_of(plan) if isinstance(plan, Backfill) else {}
    if plan.ended_at:
        return Progress(plan.ending, counts=counts)
    if plan.state == "pending":
        return Progress(f"It waits for an approver in {plan.consumer.team}.")
    if obstacle := plan.consumer.publish_obstacle:
        return Progress(f"Instances have not been told. {obstacle}", counts=counts)
    if plan.job and plan.job.obstacle:
        return Progress(f"Waiting, and trying again. {plan.job.obstacle}", counts=counts)
    if isinstance(plan, Reset):
        return Progress(_of_reset(plan))
    assert isinstance(plan, Backfill)
    left = _seconds_left(plan)
    return Progress(_of_backfill(plan, left), left, counts)


def counts_of(backfill: Backfill) -> dict[str, int]:
    total: Counter[str] = sum(map(Counter, backfill.shares.values()), Counter())
    return {outcome: total[outcome] for outcome in OUTCOMES if total[outcome]}


def live_instances(plan: Plan) -> list[Instance]:
    recent = Instance.objects.filter(
        consumer=plan.consumer_id, reported_at__gt=timezone.now() - FRESH_FOR
    )
    return [instance for instance in recent if instance.is_live]


def shares_now(backfill: Backfill) -> list[BackfillState]:
    reports = (instance.report for instance in live_instances(backfill))
    return [state for report in reports for state in report.backfills if state.id == backfill.pk]


def _of_reset(reset: Reset) -> str:
    if reset.state == "altering":
        return "The old offsets are kept, and the new ones are being written."
    assert reset.waits_until
    limit = f"It gives up in {span((reset.waits_until - timezone.now()).total_seconds())}."
    if reset.members is None:
        return f"It waits for a worker. {limit}"
    members = count(reset.members, "member")
    if not reset.consumer.definition.is_managed:
        return f"It waits until the group is empty: stop the consumer, which has {members}. {limit}"
    live = live_instances(reset)
    out = sum(instance.report.stepped_out == reset.pk for instance in live)
    return f"{out} of {count(len(live), 'instance')} stepped out. The group has {members}. {limit}"


def _of_backfill(backfill: Backfill, left: float | None) -> str:
    shares = shares_now(backfill)
    if backfill.reached_at:
        return "It has reached the end, and waits for the last counts."
    if backfill.state == "paused":
        held = sum(share.paused for share in shares)
        return f"Paused, on {held} of {count(len(shares), 'instance')}."
    if not shares:
        return "No instance has taken it up. It goes on as soon as one runs."
    if problem := next((problem for share in shares for problem in share.problems), None):
        return problem.summary
    if any(partition.paused for share in shares for partition in share.partitions):
        return "A pause of the consumer holds some of its partitions."
    running = f"Running on {count(len(shares), 'instance')}."
    return running if left is None else f"{running} About {span(left)} left."


def _seconds_left(backfill: Backfill) -> float | None:
    if backfill.state != "running" or not backfill.trail or not is_recent(backfill.read_at):
        return None
    (began, then), (ended, now) = backfill.trail[0], backfill.trail[-1]
    if now <= then:
        return None
    return float((backfill.records - now) * (ended - began) / (now - then))
