"""What the two jobs share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from django.db import transaction

from consumers.reprocessing import scope, services
from consumers.reprocessing.models import Backfill, Plan
from controlplane.jobs.leases import Lease

P = TypeVar("P", bound=Plan)


@contextmanager
def fenced(lease: Lease, plan: P) -> Iterator[P]:
    """The plan afresh and locked, in a transaction that only the job's holder can enter."""
    with transaction.atomic():
        plan = plan.locked()
        lease.renew()
        yield plan


def end(lease: Lease, plan: Plan, state: str, ending: str) -> None:
    with fenced(lease, plan) as plan:
        if not plan.ended_at:
            services.end(plan, state, ending)


def unfit(plan: Plan) -> str | None:
    """Why it may not go on."""
    if plan.digest() != plan.approval.digest:
        return "The plan is not the one that was approved."
    has_begun = isinstance(plan, Backfill) and (plan.shares or plan.passed)
    return scope.lapse(plan) or (None if has_begun else plan.approval.start_refusal())


def is_told(plan: Plan) -> bool:
    """Whether the control topic has the consumer's latest state."""
    return plan.consumer.published_version >= plan.consumer.control_version
