"""How many records a replay may send now. It reads only the replay and its consumer's lag."""

from datetime import datetime, timedelta
from typing import NamedTuple

from controlplane.wording import count, span
from dlq.models import Replay
from dlq.replay import outcomes

BATCH_RECORDS = 2000
"""The most in one transaction. An aborted one is what a `read_uncommitted` reader sees twice."""
_BURST = timedelta(seconds=2)
"""Allowance that was not used is kept this long, to make up for the time between steps."""
_AHEAD_SECONDS = 15
_LEAST_AHEAD, _MOST_AHEAD = 100, 50_000
_SLOWEST = 0.1
"""Of the rate. Live traffic alone can make the lag grow, so lag never stops a replay."""
_UNLIMITED = 10_000
"""The rate from which a replay that has no limit slows."""


class Pace(NamedTuple):
    records: int
    rate: float | None
    """In records a second: 0 while it waits for the consumer, and None for no limit."""
    sentence: str = ""
    wait: timedelta | None = None
    """Until the rate allows more."""

    def spent_to(self, replay: Replay, now: datetime, records: int) -> datetime:
        if not self.rate:
            return now
        return _saved_since(replay, now) + timedelta(seconds=records / self.rate)


def pace(replay: Replay, now: datetime) -> Pace:
    room = canary_end(replay) - replay.sent
    if room <= 0:
        return Pace(0, 0, _canary_sentence(replay))
    if replay.canary_from is None:
        if (behind := _behind(replay)) >= _window(replay):
            return Pace(0, 0, f"It waits for the consumer, which is {behind:,} records behind it.")
        room = min(room, _window(replay) - behind)
    room = min(room, BATCH_RECORDS)
    rate, sentence = _rate(replay)
    if rate is None:
        return Pace(room, None)
    # Waiting for a second's worth keeps a slow replay from holding a worker.
    worthwhile = min(room, max(1, int(rate)))
    saved = (now - _saved_since(replay, now)).total_seconds() * rate
    if saved < worthwhile:
        return Pace(0, rate, sentence, timedelta(seconds=(worthwhile - saved) / rate))
    return Pace(min(room, int(saved)), rate, sentence)


def canary_end(replay: Replay) -> int:
    """No item from here on is sent while a canary is on trial."""
    if replay.canary_from is None:
        return replay.total
    return min(replay.total, replay.canary_from + replay.canary)


def lag_of(replay: Replay) -> int | None:
    group = replay.consumer.group
    return group.lag if group and group.is_fresh else None


def _saved_since(replay: Replay, now: datetime) -> datetime:
    return max(replay.paced_to or now - timedelta(seconds=1), now - _BURST)


def _window(replay: Replay) -> int:
    """How far the replay may run ahead of the consumer."""
    if replay.rate is None:
        return _MOST_AHEAD
    return min(max(replay.rate * _AHEAD_SECONDS, _LEAST_AHEAD), _MOST_AHEAD)


def _behind(replay: Replay) -> int:
    if replay.consumer.definition.is_managed:
        return outcomes.awaited(replay)
    written_off = (*outcomes.LEFT_OUT, outcomes.Outcome.UNCONFIRMED)
    unawaited: int = sum(replay.counts.get(outcome, 0) for outcome in written_off)
    return replay.sent - replay.consumed - unawaited


def _rate(replay: Replay) -> tuple[float | None, str]:
    """It falls once the lag has grown by half of the window."""
    lag = lag_of(replay)
    if lag is None or replay.lag_before is None or replay.canary_from is not None:
        return replay.rate, ""
    growth = lag - replay.lag_before
    share = max(_SLOWEST, 2 * (1 - growth / _window(replay)))
    if share >= 1:
        return replay.rate, ""
    rate = max(1, share * (replay.rate or _UNLIMITED))
    return rate, f"It has slowed, because the consumer's lag has grown by {growth:,} records."


def _canary_sentence(replay: Replay) -> str:
    if replay.canary_from is None:
        return ""
    definition = replay.consumer.definition
    canary = f"its canary of {count(canary_end(replay) - replay.canary_from, 'record')}"
    if definition.is_managed:
        return f"It waits for the consumer to report on {canary}."
    horizon = span(definition.retry_horizon_seconds)
    return f"It waits until {canary} is consumed, and then {horizon} for a dead letter."
