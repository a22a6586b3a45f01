from django.utils import timezone

from consumers.reprocessing import scope, services
from consumers.reprocessing.models import Plan
from controlplane.approvals.models import Approval
from controlplane.approvals.subjects import Subject


class PlanSubject(Subject):
    row: Plan

    def __init__(self, approval: Approval) -> None:
        self.row = getattr(approval, approval.kind)

    def url(self) -> str:
        return self.row.get_absolute_url()

    def lock(self) -> None:
        self.row.consumer.locked()

    def digest(self) -> str:
        return self.row.digest()

    def obstacle(self) -> str | None:
        return scope.lapse(self.row)

    def on_approved(self) -> None:
        services.start(self.row.locked())

    def on_declined(self) -> None:
        plan = self.row.locked()
        plan.state, plan.ended_at = "declined", timezone.now()
        plan.ending = "It was not approved, and nothing ran."
        plan.save()
