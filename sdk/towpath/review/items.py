"""What a review says."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from towpath.review.evidence import Waiver

Basis = Literal["definition", "cluster", "telemetry", "person"]


class Status(StrEnum):
    """In order of urgency."""

    BLOCKING = "blocking"
    WARNING = "warning"
    WAITING = "waiting"
    NOT_CHECKED = "not-checked"
    PASSED = "passed"


@dataclass(frozen=True)
class Item:
    rule: str
    question: str
    status: Status
    evidence: str
    risk: str = ""
    """What would go wrong. Empty when the item passed, like the fix."""
    fix: str = ""
    basis: Basis = "definition"
    field: str = ""
    """The path of the setting that it mostly depends on."""
    takes_answer: bool = False
    """Whether a person settles it in words, under `answers`, rather than with a setting."""
    waivable: bool = False
    waiver: Waiver | None = None
    """A blocking item with one that has not expired is a warning."""
    is_drift: bool = False
    """Whether it shows that what runs is no longer what was approved."""


@dataclass(frozen=True)
class Review:
    items: tuple[Item, ...]
    """Most urgent first."""

    def having(self, status: Status) -> tuple[Item, ...]:
        return tuple(item for item in self.items if item.status is status)

    @property
    def blocking(self) -> tuple[Item, ...]:
        return self.having(Status.BLOCKING)

    @property
    def drift(self) -> tuple[Item, ...]:
        return tuple(item for item in self.items if item.is_drift)

    @property
    def summary(self) -> str:
        counts = ((len(self.having(status)), status) for status in Status)
        return ", ".join(f"{n} {status.replace('-', ' ')}" for n, status in counts if n)
