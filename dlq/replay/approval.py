from consumers import timeline
from controlplane.approvals.models import Approval
from controlplane.approvals.subjects import Subject
from controlplane.jobs.tasks import enqueue
from controlplane.wording import count
from dlq import states
from dlq.models import DeadLetter, Replay
from dlq.replay import plans


class ReplaySubject(Subject):
    row: Replay

    def __init__(self, approval: Approval) -> None:
        self.row = approval.replay

    def url(self) -> str:
        return self.row.get_absolute_url()

    def lock(self) -> None:
        self.row.consumer.locked()

    def digest(self) -> str:
        ids = self.row.items.order_by("number").values_list("dead_letter_id", flat=True)
        return plans.plan_digest(self.row.consumer, self.row.target, list(ids))

    def obstacle(self) -> str | None:
        return plans.obstacle(self.row.consumer)

    def on_approved(self) -> None:
        replay = self.row
        replay.state, replay.job = Replay.State.SENDING, enqueue("replay", replay.pk)
        replay.save()
        records = count(replay.total, "record")
        summary = f"{replay.approval.decided_by} approved {replay}, of {records}."
        timeline.note(replay.consumer, "replay", summary)

    def on_declined(self) -> None:
        replay, state = self.row, DeadLetter.State
        replay.state = Replay.State.DECLINED
        replay.save()
        replay.items.update(is_live=False)
        states.move(replay.consumer, plans.letters_of(replay), state.IN_REPLAY, state.OPEN)
