"""The bank's service on a sabotaged runtime, whose inbox takes every event for new."""

from tests.chaos.bank_service import plain
from towpath.stores import inbox

__all__ = ["plain"]


async def _claim_all(session, consumer, events):
    return set(events)


inbox.claim = _claim_all
