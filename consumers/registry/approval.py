from consumers import control, timeline
from consumers.registry.models import Revision
from consumers.registry.services import follow
from controlplane.approvals.models import Approval
from controlplane.approvals.subjects import Subject
from controlplane.digests import digest_of
from controlplane.wording import count


class RevisionSubject(Subject):
    row: Revision

    def __init__(self, approval: Approval) -> None:
        self.row = approval.revision

    def url(self) -> str:
        return self.row.get_absolute_url()

    def lock(self) -> None:
        self.row.consumer.locked()

    def digest(self) -> str:
        return digest_of(self.row.definition.as_data())

    def obstacle(self) -> str | None:
        if blocking := self.row.review.blocking:
            return f"The review has {count(len(blocking), 'blocking item')}: revise the design."
        paused = self.row.consumer.pauses.filter(ended_at=None)
        if not self.row.definition.is_managed and paused.exists():
            return "Resume it first: Towpath cannot tell an observed consumer to resume."
        return None

    def on_approved(self) -> None:
        consumer = self.row.consumer.locked()
        consumer.approved = self.row
        follow(consumer)
        control.announce(consumer)
        approver = self.row.approval.decided_by
        timeline.note(consumer, "approved", f"{approver} approved revision {self.row.number}.")

    def on_declined(self) -> None:
        """The revision stays the latest, so that its author can start from it."""
