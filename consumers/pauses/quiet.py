"""When lag is expected: under a pause, and while the consumer catches up after one."""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import Prefetch
from django.utils import timezone

from consumers.pauses.models import Pause
from consumers.registry.models import Consumer

_SHORTEST_CATCH_UP = timedelta(minutes=5)
_LONGEST_CATCH_UP = timedelta(hours=1)


def lately_ended() -> "Prefetch[Any]":
    """Loads what `ended_pauses` gives."""
    ended = Pause.objects.filter(ended_at__gt=timezone.now() - _LONGEST_CATCH_UP)
    return Prefetch("pauses", ended.order_by("ended_at"), to_attr="_ended_pauses")


def ended_pauses(consumer: Consumer) -> list[Pause]:
    """Those of the last hour, for a consumer that was loaded `with_readings`."""
    pauses: list[Pause] = vars(consumer)["_ended_pauses"]
    return pauses


def quiet_until(pause: Pause, now: datetime) -> datetime | None:
    """It may take as long to catch up as the pause lasted, within bounds. None while it holds."""
    if (end := pause.end(now)) is None:
        return None
    return end + min(max(end - pause.asked_at, _SHORTEST_CATCH_UP), _LONGEST_CATCH_UP)


def is_quiet(consumer: Consumer, topic: str, partition: int, now: datetime) -> bool:
    """Whether this partition's lag alerts are quiet, for a consumer loaded `with_readings`."""
    pauses = (*consumer.pauses.all(), *ended_pauses(consumer))
    ends = (quiet_until(pause, now) for pause in pauses if pause.covers(topic, partition))
    return any(end is None or now < end for end in ends)
