from consumers import timeline
from controlplane.approvals.models import Approval
from controlplane.approvals.subjects import Subject
from controlplane.wording import count
from dlq.models import Replay
from dlq.replay import freezing, holding, plans, receivers, running, targets


class ReplaySubject(Subject):
    row: Replay

    def __init__(self, approval: Approval) -> None:
        self.row = approval.replay

    def url(self) -> str:
        return self.row.get_absolute_url()

    def lock(self) -> None:
        self.row.consumer.locked()

    def digest(self) -> str:
        return freezing.digest(self.row) or ""

    def obstacle(self) -> str | None:
        replay, consumer = self.row, self.row.consumer
        if problem := targets.refusal(consumer, plans.target_of(replay)):
            return problem
        if plans.facts_of(replay).repaired and not consumer.definition.replay.allow_repair:
            return f"It holds repairs, which {consumer} no longer allows."
        if replay.held < replay.total:
            return f"Its dead letters are being set aside: {replay.held:,} of {replay.total:,}."
        return self._newcomer()

    def break_glass_refusal(self) -> str | None:
        if plans.facts_of(self.row).repaired:
            return "A repaired payload always needs a second person."
        return None

    def on_approved(self) -> None:
        replay = self.row
        running.start(replay)
        records = count(replay.total, "record")
        summary = f"{replay.approval.decided_by} approved {replay}, of {records}."
        timeline.note(replay.consumer, "replay", summary)

    def on_declined(self) -> None:
        holding.release(self.row)

    def _newcomer(self) -> str | None:
        approval = self.row.approval
        for receiver in receivers.unasked(approval, plans.receivers_of(self.row)):
            if approval.consents.filter(team=receiver.team).exclude(decided_at=None).exists():
                return f"{receiver.sentence} The agreement did not cover that. Ask again."
            return f"{receiver.sentence} {receiver.team or 'An admin'} is about to be asked."
        return None
