"""Towpath's consumer runtime: write handlers here, and run them with `towpath run`."""

from towpath.consumer import Consumer
from towpath.context import BatchContext, Context, TraceContext
from towpath.errors import Reject, Unavailable

__all__ = ["BatchContext", "Consumer", "Context", "Reject", "TraceContext", "Unavailable"]
