"""Time, in one place, so that a test can move it."""

import time
from datetime import UTC, datetime


class Clock:
    def now(self) -> float:
        """Seconds that never go back. Every wait and deadline is on this scale."""
        return time.monotonic()

    def epoch(self) -> float:
        """Seconds since 1970, for what other processes read."""
        return time.time()

    def datetime(self, moment: float | None = None) -> datetime:
        """A reading of `now`, or the present, as a date and time."""
        ago = 0 if moment is None else self.now() - moment
        return datetime.fromtimestamp(self.epoch() - ago, UTC)
