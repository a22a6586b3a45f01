from abc import ABC, abstractmethod

from django.conf import settings
from django.db.models import Model
from django.utils.module_loading import import_string

from controlplane.accounts.models import User
from controlplane.approvals.models import Approval


class Subject(ABC):
    """What an approval is about. The app that asks for a kind of approval implements this."""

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

    def coauthors(self) -> set[User]:
        """Who wrote a part of it. Like the one who asked, they cannot be its second person."""
        return set()

    def obstacle(self) -> str | None:
        """Why nobody can approve it now."""
        return None

    @abstractmethod
    def on_approved(self) -> None: ...

    @abstractmethod
    def on_declined(self) -> None: ...


def subject_of(approval: Approval) -> Subject:
    kind: type[Subject] = import_string(settings.TOWPATH_APPROVAL_SUBJECTS[approval.kind])
    return kind(approval)
