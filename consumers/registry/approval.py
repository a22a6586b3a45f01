from datetime import timedelta

from consumers import clearance, control, timeline
from consumers.registry import returning
from consumers.registry.models import Revision
from consumers.registry.proposals import digest, follow
from controlplane.approvals.models import Approval
from controlplane.approvals.subjects import Subject
from controlplane.wording import count


class RevisionSubject(Subject):
    lifetime = timedelta(days=14)
    time_to_start = None

    row: Revision

    def __init__(self, approval: Approval) -> None:
        self.row = approval.revision

    def url(self) -> str:
        return self.row.get_absolute_url()

    def lock(self) -> None:
        clearance.locked_to_revise(self.row.consumer)

    def digest(self) -> str:
        return digest(self.row.data, list(self.row.waivers.all()))

    def obstacle(self) -> str | None:
        if blocking := self.row.review.blocking:
            return f"The review has {count(len(blocking), 'blocking item')}: fix or waive each."
        is_managed = self.row.definition.is_managed
        if self.row.consumer.pauses.filter(ended_at=None, is_made_elsewhere=is_managed).exists():
            return "Resume it first: a pause does not carry over between managed and observed."
        return None

    def break_glass_refusal(self) -> str | None:
        return returning.obstacle(self.row.consumer, self.row)

    def on_approved(self) -> None:
        consumer = self.row.consumer.locked()
        consumer.approved = self.row
        follow(consumer)
        control.announce(consumer)
        approval = self.row.approval
        how = " by break-glass" if approval.broke_glass else ""
        summary = f"{approval.decided_by} approved revision {self.row.number}{how}."
        timeline.note(consumer, "approved", summary)

    def on_declined(self) -> None:
        """The revision stays the latest, so that its author can start from it."""
