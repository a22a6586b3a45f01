from abc import ABC, abstractmethod
from datetime import timedelta
from typing import ClassVar

from django.conf import settings
from django.db.models import Model
from django.utils.module_loading import import_string

from controlplane.approvals.models import Approval


class Subject(ABC):
    """What an approval is about. The app that asks for a kind of approval implements this."""

    lifetime: ClassVar[timedelta] = timedelta(hours=4)
    """How long a request waits for a decision."""
    time_to_start: ClassVar[timedelta | None] = timedelta(hours=4)
    """How long an approval stays good: see `Approval.start_refusal`."""

    row: Model

    @abstractmethod
    def __init__(self, approval: Approval) -> None: ...

    @abstractmethod
    def url(self) -> str:
        """The page that shows what would be approved."""

    @abstractmethod
    def lock(self) -> None:
        """Locks what a decision changes. It is called before the approval is locked."""

    @abstractmethod
    def digest(self) -> str:
        """Worked out afresh from what would run."""

    def obstacle(self) -> str | None:
        """Why nobody can approve it now."""
        return None

    def break_glass_refusal(self) -> str | None:
        """Why it needs a second person even in an emergency."""
        return "Break-glass is only for a replay, or a return to an earlier revision."

    @abstractmethod
    def on_approved(self) -> None: ...

    @abstractmethod
    def on_declined(self) -> None:
        """It was sent back or withdrawn, or it expired. Only in that case is there no decider."""


def subject_type(kind: str) -> type[Subject]:
    found: type[Subject] = import_string(settings.TOWPATH_APPROVAL_SUBJECTS[kind])
    return found


def subject_of(approval: Approval) -> Subject:
    return subject_type(approval.kind)(approval)
