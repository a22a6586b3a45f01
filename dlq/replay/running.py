"""Starts a replay, and lets people pause, resume and cancel it."""

from dataclasses import dataclass
from datetime import timedelta

from controlplane.accounts.models import User
from controlplane.jobs.tasks import enqueue
from dlq.models import Replay
from dlq.replay import outcomes


@dataclass(frozen=True)
class Progress:
    phase: str
    """The state, or `canary` while it is sending and its canary is on trial."""
    sentence: str
    tallies: dict[str, int]
    rate: float | None
    time_left: timedelta | None


def start(replay: Replay) -> None:
    replay.state, replay.job = Replay.State.SENDING, enqueue("replay", replay.pk)
    replay.save(update_fields=["state", "job"])


def progress(replay: Replay) -> Progress:
    return Progress(replay.state, replay.why, outcomes.tallies([replay])[replay.pk], None, None)


def refusal(actor: User, replay: Replay, deed: str) -> str | None:
    """Why the actor cannot `pause`, `resume` or `cancel` it now."""
    raise NotImplementedError


def pause(*, actor: User, replay: Replay, reason: str) -> Replay:
    raise NotImplementedError


def resume(*, actor: User, replay: Replay, reason: str) -> Replay:
    raise NotImplementedError


def cancel(*, actor: User, replay: Replay, reason: str) -> Replay:
    raise NotImplementedError
