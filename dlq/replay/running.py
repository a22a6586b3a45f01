"""Starts a replay, lets people pause, resume and cancel it, and says how it is going."""

from dataclasses import dataclass
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.utils import timezone

from controlplane.accounts.models import User
from controlplane.accounts.policy import Permission
from controlplane.errors import Conflict
from controlplane.jobs.tasks import enqueue, wake
from controlplane.wording import count
from dlq import access
from dlq.models import Replay
from dlq.replay import outcomes, pacing, verdicts
from dlq.replay.transitions import locked, move

State = Replay.State

_FROM = {
    "pause": ((State.SENDING,), "Only a replay that is sending can be paused."),
    "resume": ((State.PAUSED, State.HALTED), "Only a paused or halted replay can be resumed."),
    "cancel": (
        (State.SENDING, State.PAUSED, State.HALTED),
        "Only an approved replay that has records left to send can be cancelled.",
    ),
}


@dataclass(frozen=True)
class Progress:
    phase: str
    """The state, or `canary` while it is sending and its canary is on trial."""
    sentence: str
    """Why it waits, has slowed or has stopped. Empty if it does none of these."""
    tallies: dict[str, int]
    rate: float | None
    """Records a second: what it is held to, or with no limit what it has averaged."""
    time_left: timedelta | None
    """Until the last record is sent."""

    @property
    def seconds_left(self) -> float | None:
        return None if self.time_left is None else self.time_left.total_seconds()


def start(replay: Replay) -> None:
    """In the approval's transaction."""
    replay.state, replay.job = State.SENDING, enqueue("replay", replay.pk)
    replay.save(update_fields=["state", "job"])


def refusal(actor: User, replay: Replay, deed: str) -> str | None:
    """Why the actor cannot `pause`, `resume` or `cancel` it now."""
    return access.refusal(actor, Permission.OPERATE, replay.consumer) or _obstacle(replay, deed)


def applies(replay: Replay, deed: str) -> bool:
    return replay.state in _FROM[deed][0]


def pause(*, actor: User, replay: Replay, reason: str) -> Replay:
    with locked(replay):
        _require(actor, replay, "pause", reason)
        move(replay, State.PAUSED, "paused", f"{actor} paused it.", actor=actor, reason=reason)
    return replay


def resume(*, actor: User, replay: Replay, reason: str) -> Replay:
    """After a halt, a new canary must pass."""
    with locked(replay):
        _require(actor, replay, "resume", reason)
        if replay.state == State.HALTED:
            replay.canary_from = replay.offered
            replay.save(update_fields=["canary_from"])
        _wake(replay)
        move(replay, State.SENDING, "resumed", actor=actor, reason=reason)
    return replay


def cancel(*, actor: User, replay: Replay, reason: str) -> Replay:
    """The job opens the unsent dead letters again, once Kafka has said which they are."""
    with locked(replay):
        _require(actor, replay, "cancel", reason)
        _wake(replay)
        why = f"{actor} cancelled it."
        move(replay, State.CANCELLING, "cancelled", why, actor=actor, reason=reason)
    return replay


def progress(replay: Replay) -> Progress:
    tallies = outcomes.tallies([replay])[replay.pk]
    obstacle = replay.job.obstacle if replay.job else ""
    if replay.state != State.SENDING:
        sentence = " ".join(filter(None, (replay.why, _awaiting(replay), obstacle)))
        return Progress(replay.state, sentence, tallies, None, None)
    pace = pacing.pace(replay, timezone.now())
    if replay.canary_from is not None:
        return Progress("canary", obstacle or pace.sentence, tallies, None, None)
    rate = 0 if obstacle else _average(replay) if pace.rate is None else pace.rate
    left = timedelta(seconds=(replay.total - replay.sent) / rate) if rate else None
    return Progress(replay.state, obstacle or pace.sentence, tallies, rate, left)


def _obstacle(replay: Replay, deed: str) -> str | None:
    allowed, sentence = _FROM[deed]
    if replay.state not in allowed:
        return sentence
    return verdicts.target_obstacle(replay) if deed == "resume" else None


def _require(actor: User, replay: Replay, deed: str, reason: str) -> None:
    access.require(actor, Permission.OPERATE, replay.consumer)
    if obstacle := _obstacle(replay, deed):
        raise Conflict(obstacle)
    if not reason.strip():
        raise ValidationError({"reason": "Say why, for whoever looks next."})


def _wake(replay: Replay) -> None:
    assert replay.job_id, "an approved replay has its job"
    wake(replay.job_id)


def _awaiting(replay: Replay) -> str:
    if replay.state == State.CANCELLING:
        return "Towpath is asking Kafka which records were sent."
    if awaited := outcomes.awaited(replay):
        return f"It awaits the outcome of {count(awaited, 'sent record')}."
    return ""


def _average(replay: Replay) -> float | None:
    if not replay.started_at:
        return None
    return replay.sent / max(1, (timezone.now() - replay.started_at).total_seconds())
