"""Python's cycle collector, in a process that works through records."""

import gc


def tune_collector() -> None:
    """Thousands of records are in hand at once and die by reference count. At its default
    thresholds, the cycle collector would scan them all, over and over."""
    gc.freeze()
    gc.set_threshold(100_000, 10, 10)
