"""The stretch of time that charts show, as the address chooses it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone
from rest_framework import serializers

from consumers.telemetry.points import FINE_FOR, KEPT_FOR, ROLLUP_SECONDS

DEFAULT = "15m"
RANGES = {
    "15m": (timedelta(minutes=15), 10),
    "1h": (timedelta(hours=1), 30),
    "6h": (timedelta(hours=6), 120),
    "24h": (timedelta(days=1), ROLLUP_SECONDS),
    "7d": (timedelta(days=7), 3600),
    "30d": (timedelta(days=30), 4 * 3600),
}
"""Each one's length, and its step in seconds."""


@dataclass(frozen=True)
class Period:
    range: str = DEFAULT
    until: datetime | None = None
    """None follows the present."""

    @property
    def length(self) -> timedelta:
        return RANGES[self.range][0]

    @property
    def end(self) -> datetime:
        return min(self.until or timezone.now(), timezone.now())

    @property
    def start(self) -> datetime:
        return self.end - self.length

    @property
    def step(self) -> int:
        step = RANGES[self.range][1]
        return step if timezone.now() - self.start < FINE_FOR else max(step, ROLLUP_SECONDS)

    @property
    def query(self) -> str:
        return f"range={self.range}" + (f"&until={_text(self.end)}" if self.until else "")

    @property
    def earlier(self) -> str | None:
        """The `until` of the period before, if any of that is kept."""
        is_kept = self.start - timezone.now() + KEPT_FOR > timedelta(seconds=self.step)
        return _text(self.start) if is_kept else None

    @property
    def later(self) -> str | None:
        """The `until` of the period after. None is the present."""
        end = self.end + self.length
        return _text(end) if end < timezone.now() else None


class PeriodQuery(serializers.Serializer[Any]):
    range = serializers.ChoiceField(
        list(RANGES),
        default=DEFAULT,
        error_messages={"invalid_choice": f"Choose a range of {', '.join(RANGES)}."},
    )
    until = serializers.DateTimeField(default=None, help_text="Left out, now.")

    def validate_until(self, until: datetime | None) -> datetime | None:
        if until and until < timezone.now() - KEPT_FOR:
            raise serializers.ValidationError(f"History is kept for {KEPT_FOR.days} days.")
        return until

    @property
    def period(self) -> Period:
        self.is_valid(raise_exception=True)
        return Period(**self.validated_data)


def _text(at: datetime) -> str:
    return f"{at:%Y-%m-%dT%H:%M:%SZ}"
