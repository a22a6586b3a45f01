"""The lists that auditors read. Each is a choice of events, and a way to tell them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet
from rest_framework.serializers import Serializer

from controlplane.accounts.models import User
from controlplane.audit import access, actions, entries, filters, serializers
from controlplane.audit.entries import Entry
from controlplane.audit.models import AuditEvent


@dataclass(frozen=True)
class Register:
    name: str
    title: str
    lead: str
    holds: Q
    filterset: type[filters.RegisterFilter]
    serializer: type[Serializer[Any]]
    tell: Callable[[Sequence[AuditEvent]], Iterator[Entry]]
    template: str

    def events(self, actor: User) -> QuerySet[AuditEvent]:
        return access.events_for(actor).filter(self.holds)

    def entries(self, actor: User, events: Sequence[AuditEvent]) -> list[Entry]:
        hidden = dict.fromkeys(
            access.RESTRICTED_FIELDS if access.refusal_of_whole(actor) else (), ""
        )
        return [entry | hidden for entry in self.tell(events)]


EVENTS = Register(
    "history",
    "History",
    "Who did what, and why.",
    Q(),
    filters.AuditEventFilter,
    serializers.AuditEventSerializer,
    entries.events,
    "audit/events.html",
)
INTERVENTIONS = Register(
    "interventions",
    "Pauses and replays",
    "Every pause, replay, backfill and reset that was asked for or under way in the period.",
    Q(action__in=actions.INTERVENTIONS),
    filters.InterventionFilter,
    serializers.InterventionSerializer,
    entries.interventions,
    "audit/interventions.html",
)
PAUSES = Register(
    "pause-register",
    "Register of pauses",
    "Who paused what, why and for how long.",
    Q(action__in=actions.PAUSES),
    filters.InterventionFilter,
    serializers.PauseEntrySerializer,
    entries.interventions,
    "audit/interventions.html",
)
REPLAYS = Register(
    "replay-register",
    "Register of replays",
    "Replays, backfills and resets: who asked, who approved, what was sent and what came of it.",
    Q(action__in=actions.REPLAYS),
    filters.InterventionFilter,
    serializers.ReplayEntrySerializer,
    entries.interventions,
    "audit/interventions.html",
)
EXCEPTIONS = Register(
    "exceptions",
    "Exceptions",
    "Each time that someone set a safeguard aside, changed or dropped a record, or saw a payload.",
    ~Q(exception=""),
    filters.ExceptionFilter,
    serializers.ExceptionEntrySerializer,
    entries.exceptions,
    "audit/events.html",
)
