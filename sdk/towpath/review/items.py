"""What a review takes and gives."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    """In order of urgency."""

    BLOCKING = "blocking"
    WARNING = "warning"
    WAITING = "waiting"
    NOT_CHECKED = "not-checked"
    PASSED = "passed"


@dataclass(frozen=True)
class Evidence:
    """Facts from outside the definition. None means that nobody could look."""

    partitions: Mapping[str, int] | None = None
    """The cluster's topics, each with its partition count."""


@dataclass(frozen=True)
class Item:
    rule: str
    question: str
    status: Status
    evidence: str
    risk: str = ""
    """What would go wrong. Empty when the item passed, like the fix."""
    fix: str = ""


@dataclass(frozen=True)
class Review:
    items: tuple[Item, ...]
    """Most urgent first."""

    @property
    def blocking(self) -> tuple[Item, ...]:
        return tuple(item for item in self.items if item.status is Status.BLOCKING)
