"""Waiting on conditions, and names that no other test uses."""

import secrets
import time


def until(condition, timeout=30, what=None):
    """Call `condition` until it gives something true, and return that."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            what = what or getattr(condition, "__name__", "a condition")
            raise AssertionError(f"Waited {timeout} s for {what}; the last value was {value!r}")
        time.sleep(0.05)
    return value


def unique(prefix):
    return f"{prefix}-{secrets.token_hex(4)}"
