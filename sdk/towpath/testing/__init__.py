"""Runs a service's handlers through the real pipeline, with no broker and no waiting."""

from towpath.testing.crashes import UnsafeHandler, assert_crash_safe
from towpath.testing.harness import DeadLetter, Harness

__all__ = ["DeadLetter", "Harness", "UnsafeHandler", "assert_crash_safe"]
