"""The bank's service on a sabotaged runtime, which finds every event to be in its turn."""

from tests.chaos.bank_service import plain
from towpath.runtime.screening import Screening

__all__ = ["plain"]


async def _in_turn(*_):
    return None


Screening._take_turn = _in_turn
