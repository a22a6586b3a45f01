"""Spaces out the rejoins that a fault forces, since each rebalances the whole group."""

import math
import random

_FIRST_SECONDS, _LONGEST_SECONDS = 1, 30
_HEALED_SECONDS = 60


class Rejoins:
    def __init__(self) -> None:
        self._wait = 0.0
        self._joined_at = -math.inf

    def delay(self, now: float) -> float:
        """How long to stay out of the group. A lone rejoin does not wait."""
        if now - self._joined_at > _HEALED_SECONDS:
            self._wait = 0
        else:
            self._wait = min(max(2 * self._wait, _FIRST_SECONDS), _LONGEST_SECONDS)
        seconds = self._wait * random.uniform(0.8, 1)
        self._joined_at = now + seconds
        return seconds
