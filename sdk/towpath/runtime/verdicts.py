"""What becomes of a record that failed."""

import math
import random
from typing import NamedTuple

from towpath.definition import Definition
from towpath.runtime.breaker import LONGEST_PROBE_SECONDS, Breaker
from towpath.runtime.classify import DatabaseDown, class_name
from towpath.runtime.hangs import HandlerHung
from towpath.runtime.result import Failure
from towpath.runtime.screening import OutOfTurn, ParkingFull

_JITTER = 0.2
_RECHECK_SECONDS = 0.5
_CONTENTION_SECONDS = 0.1


class Wait(NamedTuple):
    """Run it again in this process. Its lane stays closed meanwhile."""

    seconds: float
    reason: str


class Retry(NamedTuple):
    """Send it to a retry topic."""

    topic: str
    seconds: float
    reason: str


class DeadLetter(NamedTuple):
    reason: str


class Stop(NamedTuple):
    """Hold its whole partition, and look again after so many seconds, or when it is skipped."""

    seconds: float = math.inf


Verdict = Wait | Retry | DeadLetter | Stop


class Judge:
    def __init__(self, definition: Definition, breaker: Breaker) -> None:
        self._policy = definition.error_handling
        self._retry_topics = definition.retry_topics
        self._breaker = breaker

    def __call__(self, failure: Failure, now: float, *, together: bool) -> Verdict:
        record, route, error, kind = failure
        if isinstance(error, HandlerHung):
            record.failures += 1
            return DeadLetter("stuck")
        if isinstance(error, OutOfTurn):
            if not record.skipped:
                return Stop(_RECHECK_SECONDS)
            if isinstance(error, ParkingFull):
                return DeadLetter("rejected")
            record.passes_gap = True
            return Wait(0, "gap")
        # The skip of a gap gives up on what is missing. The record behind it keeps its attempts.
        skipped = record.skipped and not (record.passes_gap or record.is_unparked)
        if isinstance(error, DatabaseDown):
            self._breaker.open(class_name(error.__cause__ or error), now)
            return Wait(_RECHECK_SECONDS, "outage")
        if kind == "contention":
            return Wait(random.uniform(0, _CONTENTION_SECONDS), kind)
        others_work = self._breaker.worked_since(route.handler, record.failed_at)
        record.failed_at = now
        if record.failing_since is None:
            record.failing_since = now
        reason = {"permanent": getattr(error, "reason", ""), "outage": "outage"}.get(kind, "error")
        if reason not in ("undecodable", "invalid", "unhandled", "outage", "error"):
            reason = "rejected"

        if kind == "outage" and not others_work and not skipped:
            self._breaker.open(class_name(error), now)
            if not self._breaker.gives_up(record.failing_since, now):
                return Wait(min(self._backoff(record.attempt), LONGEST_PROBE_SECONDS), reason)
            record.failures += 1
            return self._give_up(failure, reason)

        record.failures += 1
        if skipped:
            return DeadLetter(reason)
        if together:
            return Wait(self._backoff(record.failures), reason)
        if kind == "permanent":
            return self._give_up(failure, reason)
        # It asks from its first failure on, while the successes around it refill the budget. By
        # its last attempt, they may be long past.
        record.budgeted = record.budgeted or self._stops(failure) or self._breaker.spend(now)
        if record.failures < self._policy.max_attempts:
            return self._retry(failure, reason)
        if record.budgeted:
            return self._give_up(failure, reason)
        self._breaker.open(class_name(error), now)
        record.failures -= 1
        return Wait(LONGEST_PROBE_SECONDS, reason)

    def _retry(self, failure: Failure, reason: str) -> Verdict:
        record = failure.record
        seconds = self._backoff(record.failures)
        record.raw_headers()  # Finds out whether a faithful copy can be made.
        must_stay = record.headers_lost or record.is_unparked or self._stops(failure)
        if must_stay or not self._retry_topics:
            return Wait(seconds, reason)
        tier = min(record.failures, len(self._retry_topics))
        return Retry(self._retry_topics[tier - 1], seconds, reason)

    def _give_up(self, failure: Failure, reason: str) -> Verdict:
        return Stop() if self._stops(failure) and not failure.record.skipped else DeadLetter(reason)

    def _stops(self, failure: Failure) -> bool:
        handler = failure.route.handler
        return bool(handler and handler.batch) and self._policy.batch_policy == "stop-at-failure"

    def _backoff(self, failures: int) -> float:
        """Jitter only adds, so a retry is never earlier than the definition says."""
        return self._policy.delay_ms(failures) / 1000 * random.uniform(1, 1 + _JITTER)

    @property
    def longest_backoff(self) -> float:
        return self._policy.delay_ms(self._policy.max_attempts) / 1000 * (1 + _JITTER)
