"""One list of dead letters as a page shows it: its filters, tabs, counts and actions."""

from collections.abc import Mapping
from datetime import timedelta
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone

from consumers.models import Consumer
from controlplane.accounts.authentication import actor_of
from controlplane.accounts.models import User
from controlplane.accounts.policy import Permission, refusal_everywhere
from dlq.actions.rules import RULES
from dlq.filters import DEAD_LETTERS, DeadLetterFilter, consumers_named
from dlq.groups.counts import Count
from dlq.ingest.losses import losses_of
from dlq.ingest.models import Loss
from dlq.models import DeadLetter, FailureGroup
from dlq.privacy.staleness import rebuilding
from dlq.replay import plans

State = DeadLetter.State

_VIEWS = {
    "cause": "By cause",
    "record": "Each record",
    "event-type": "By event type",
    "key": "By key",
    "partition": "By partition",
}
_SEARCHES = {"text", "key", "event_id", "header", "origin_offset", "same_key_as", "ids"}
"""Whoever gives one of these is looking for records."""
_SHORTCUTS = {"assign": "a", "note": "n", "discard": "d", "restore": "u", "export": "e"}
_LOSS_SHOWN_FOR = timedelta(days=7)
_LOSSES_SHOWN = 3


class Link(NamedTuple):
    label: str
    url: str
    is_current: bool = False
    detail: object = None


class Deed(NamedTuple):
    label: str
    url: str
    shortcut: str
    refusal: str | None


def deeds(actor: User, consumer: Consumer | None, state: str | None) -> list[Deed]:
    """With no one consumer, a deed is refused only if it would be for every one."""
    refusals: dict[str, str | None] = {"export": None}
    for verb in ("assign", "note", "discard", "restore"):
        everywhere = refusal_everywhere(actor, Permission.TRIAGE)
        refusals[verb] = RULES[verb].refusal(actor, consumer) if consumer else everywhere
    replay = refusal_everywhere(actor, Permission.OPERATE)
    if consumer:
        replay = plans.refusal(actor, consumer)
    verbs = ("restore" if state == State.DISCARDED else "discard", "assign", "note", "export")
    return [
        Deed("Replay", reverse("ask-replay"), "r", replay),
        *(
            Deed(
                v.capitalize(), reverse("dead-letter-action", args=[v]), _SHORTCUTS[v], refusals[v]
            )
            for v in verbs
        ),
    ]


class Desk:
    def __init__(self, request: HttpRequest, group: FailureGroup | None = None) -> None:
        self.request, self.actor, self.group = request, actor_of(request), group
        self.asked = {
            name: value
            for name in DeadLetterFilter.base_filters
            if (value := request.GET.get(name, "").strip()) and not (group and name == "group")
        }
        self.criteria = self.asked | ({"group": str(group.pk)} if group else {})
        self.filters = DeadLetterFilter(self.criteria, DEAD_LETTERS, actor=self.actor)
        self.is_readable = self.filters.is_valid()
        self._views = [view for view in _VIEWS if not (group and view == "cause")]
        self.by = request.GET.get("by", "")
        if self.by not in self._views:
            self.by = "record" if group or _SEARCHES & self.asked.keys() else "cause"

    @property
    def letters(self) -> QuerySet[DeadLetter]:
        """A filter that cannot be read matches nothing, rather than all."""
        return self.filters.qs if self.is_readable else DEAD_LETTERS.none()

    def url(self, **changes: Any) -> str:
        """Whole, since the drawer changes the address that a relative link would start from."""
        query = {"by": self.request.GET.get("by") and self.by, **self.asked, **changes}
        text = urlencode({name: value for name, value in query.items() if value not in (None, "")})
        path = self.group.get_absolute_url() if self.group else reverse("dead-letters")
        return f"{path}?{text}" if text else path

    @property
    def tabs(self) -> list[Link]:
        return [Link(_VIEWS[view], self.url(by=view), view == self.by) for view in self._views]

    @property
    def chips(self) -> list[Link]:
        """Each filter in force, and the list without it."""
        return [
            Link(str(self.filters.form[name].label), self.url(**{name: None}), detail=value)
            for name, value in self.asked.items()
            if name != "state"
        ]

    @property
    def choice(self) -> Mapping[str, str]:
        """What an action is given, to know what matches and to lead back here."""
        return {"by": self.by, **self.criteria}

    @cached_property
    def states(self) -> list[Link]:
        """With their counts, where those are kept."""
        known, chosen = self.filters.kept_counts, self.asked.get("state", "")
        return [
            Link(label, self.url(state=state), state == chosen, known.get(state))
            for state, label in [("", "All"), *((s.value, s.label.capitalize()) for s in State)]
            if known.get(state) != 0 or state in ("", State.OPEN, chosen)
        ]

    @cached_property
    def count(self) -> Count:
        return self.filters.count()

    @property
    def _consumers(self) -> QuerySet[Consumer]:
        if self.group:
            return Consumer.objects.filter(pk=self.group.consumer_id)
        return consumers_named(self.filters.given)

    @cached_property
    def consumer(self) -> Consumer | None:
        """Set if the list is of one."""
        if self.group:
            return self.group.consumer
        return self._consumers.first() if "consumer" in self.filters.given else None

    @cached_property
    def deeds(self) -> list[Deed]:
        return deeds(self.actor, self.consumer, self.asked.get("state"))

    @cached_property
    def losses(self) -> list[Loss]:
        recent = losses_of(self._consumers).filter(noticed_at__gt=timezone.now() - _LOSS_SHOWN_FOR)
        return list(recent[:_LOSSES_SHOWN])

    @cached_property
    def rebuilding(self) -> list[Consumer]:
        return list(rebuilding().filter(pk__in=self._consumers))

    @property
    def is_live(self) -> bool:
        """Only what is cheap to ask again every few seconds."""
        return bool(self.filters.kept_counts) and self.by in ("cause", "record")
