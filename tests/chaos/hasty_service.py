"""The same service on a sabotaged runtime, which commits whatever it has fetched."""

from tests.chaos.service import plain
from towpath.runtime.offsets import OffsetTracker

__all__ = ["plain"]

OffsetTracker.committable = property(lambda tracker: tracker.next)
