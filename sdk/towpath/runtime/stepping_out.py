"""Staying out of the group while its offsets are reset.

A reset that races with the request's deadline is safe either way. The coordinator refuses it once
any member has joined, and a member reads the group's offsets only after it has joined.
"""

import math
import time
from collections.abc import Callable

from towpath.runtime.health import Status
from towpath.runtime.pauses import active_pauses, drained_for
from towpath.runtime.succession import Succession
from towpath.runtime.surroundings import Surroundings

_TICK = 0.05


def wait_outside(
    around: Surroundings, succession: Succession, publish: Callable[[Status], None]
) -> None:
    """Returns when no request holds, or the process stops. It is ready meanwhile: it does as it
    was asked, and a rollout should not wait for it."""
    around.signals.event("paused", "Out of the group, so that its offsets can be reset.")
    while around.stop_by == math.inf and (request := around.step_out):
        if succession.is_due():
            succession.advance()
        record = around.desired()
        busy = [p for p in (*around.abandoned, *around.backfilling()) if p.running]
        pauses = drained_for(active_pauses(record, around.clock.datetime()), busy)
        publish(Status(around.clock.now(), True, record.version, pauses, stepped_out=request.id))
        time.sleep(_TICK)
    if around.stop_by == math.inf:
        around.facilities.refused.clear()
        publish(Status(around.clock.now(), True, around.desired().version))
        why = "has expired" if around.desired().step_out else "was withdrawn"
        around.signals.event("resumed", f"Joining again: the request to stay out {why}.")
