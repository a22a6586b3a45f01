"""Tells an outage from poison, by what happens to the other records."""

import math
from collections.abc import Hashable

BUDGET = 10
_REFILL_SECONDS = 60
_FIRST_PROBE_SECONDS = 0.1
LONGEST_PROBE_SECONDS = 5.0


class Breaker:
    """While it is open, only probes run: one record at a time, with growing waits between them.

    It opens on a recognised outage, and when unexplained dead letters have used up its budget. A
    probe that succeeds closes it. The first probe goes at once, so one bad record among good ones
    barely slows them.
    """

    def __init__(self, outage_limit: float, now: float) -> None:
        self._outage_limit = outage_limit
        self.opened_at: float | None = None
        self.cause = ""
        self._failed_probes = 0
        self._next_probe = 0.0
        self._probing = False
        self._budget = float(BUDGET)
        self._refilled_at = now
        self._gave_up_at = -math.inf
        self._last_success: dict[Hashable, float] = {}

    @property
    def is_open(self) -> bool:
        return self.opened_at is not None

    def open(self, cause: str, now: float) -> None:
        self.cause = cause
        if self.opened_at is None:
            self.opened_at, self._failed_probes, self._next_probe = now, 0, now

    def close(self) -> None:
        self.opened_at = None

    def may_probe(self, now: float) -> bool:
        return not self._probing and now >= self._next_probe

    def probe_started(self) -> None:
        self._probing = True

    def probe_ended(self, worked: bool | None, now: float) -> None:
        """None is a probe that told nothing, such as a record that no handler saw."""
        self._probing = False
        if worked:
            self.close()
        elif worked is not None:
            wait = _FIRST_PROBE_SECONDS * 2 ** min(self._failed_probes, 10)
            self._next_probe = now + min(wait, LONGEST_PROBE_SECONDS)
            self._failed_probes += 1

    def succeeded(self, handler: Hashable, records: int, started: float) -> None:
        self._budget = min(BUDGET, self._budget + records)
        self._last_success[handler] = max(started, self._last_success.get(handler, started))

    def worked_since(self, handler: Hashable, moment: float | None) -> bool:
        """Whether a call of this handler that began after that moment has succeeded. Another
        handler's success proves nothing: it may not use the same dependency."""
        return moment is not None and self._last_success.get(handler, -math.inf) >= moment

    def spend(self, now: float) -> bool:
        """Asks leave to dead-letter one record for an exception that nobody has classified."""
        refill = (now - self._refilled_at) / _REFILL_SECONDS
        self._budget, self._refilled_at = min(BUDGET, self._budget + refill), now
        if self._budget < 1:
            return False
        self._budget -= 1
        return True

    def gives_up(self, failing_since: float, now: float) -> bool:
        """Whether to dead-letter a record that has looked like an outage for the whole limit. At
        most one goes in each such period, in case it is an outage after all."""
        if now - max(failing_since, self._gave_up_at) < self._outage_limit:
            return False
        self._gave_up_at = now
        return True
