from datetime import datetime
from typing import Any

import django_filters
from django import forms
from django.conf import settings
from django.db import connection
from django.db.models import Q, QuerySet
from django.utils.module_loading import import_string

from controlplane.accounts.models import User
from controlplane.audit import actions
from controlplane.audit.models import AuditEvent
from controlplane.forms import MomentFilter, MomentInput

Events = QuerySet[AuditEvent]

# DISTINCT would read every row. This takes one step in the index for each action.
_ACTIONS = """
    with recursive found as (
        select min(action) as action from audit_auditevent
        union all
        select (select min(action) from audit_auditevent where action > found.action)
        from found where action is not null
    )
    select action from found where action is not null
"""


def recorded_actions() -> list[str]:
    with connection.cursor() as cursor:
        cursor.execute(_ACTIONS)
        return [action for (action,) in cursor]


def first_since(at: datetime) -> AuditEvent | None:
    return AuditEvent.objects.filter(at__gte=at).order_by("at", "position").first()


class PeriodForm(forms.Form):
    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and until <= since:
            self.add_error("until", "Give a time after the period's start.")


class ScopeFilter(django_filters.FilterSet):  # type: ignore[misc]
    """A period becomes a range of positions, which every index of the events ends in."""

    consumer = django_filters.CharFilter(label="Consumer")
    since = MomentFilter(method="from_time", label="Since (UTC)", widget=MomentInput)
    until = MomentFilter(method="before_time", label="Until (UTC)", widget=MomentInput)

    class Meta:
        model = AuditEvent
        form = PeriodForm
        fields: list[str] = []

    def from_time(self, events: Events, name: str, at: datetime) -> Events:
        first = first_since(at)
        return events.filter(pk__gte=first.pk) if first else events.filter(at__gte=at)

    def before_time(self, events: Events, name: str, at: datetime) -> Events:
        first = first_since(at)
        return events.filter(pk__lt=first.pk) if first else events.filter(at__lt=at)

    @property
    def criteria(self) -> dict[str, Any]:
        return {name: value for name, value in self.form.cleaned_data.items() if value}


class RegisterFilter(ScopeFilter):
    team = django_filters.CharFilter(label="Team")
    person = django_filters.CharFilter(method="of_person", label="Person")
    ticket = django_filters.CharFilter(label="Ticket")

    def of_person(self, events: Events, name: str, username: str) -> Events:
        """What they did, and what was done to their account."""
        if not (user := User.objects.filter(username__iexact=username).first()):
            return events.filter(actor=username)
        account = Q(subject_kind="user", subject_id=str(user.pk))
        return events.filter(Q(actor=user.username) | account)


class InterventionFilter(RegisterFilter):
    def from_time(self, events: Events, name: str, at: datetime) -> Events:
        """A period also has what was asked for before it, and had not ended when it began."""
        subjects = Q(pk__in=[])
        for path in settings.TOWPATH_UNDER_WAY:
            for kind, ids in import_string(path)(at).items():
                subjects |= Q(subject_kind=kind, subject_id__in=[str(id) for id in ids])
        if not (earlier := list(events.filter(subjects).values_list("pk", "at"))):
            return super().from_time(events, name, at)
        positions, times = zip(*earlier, strict=True)
        stretch = super().from_time(events, name, min(at, *times))
        return stretch.filter(Q(at__gte=at) | Q(pk__in=positions))


class ExceptionFilter(RegisterFilter):
    exception = django_filters.ChoiceFilter(
        choices=[(name, name) for name in actions.EXCEPTIONS], label="Kind", empty_label="Any"
    )


class AuditEventFilter(RegisterFilter):
    action = django_filters.CharFilter(
        method="of_action",
        label="Action",
        widget=forms.TextInput({"list": "actions", "placeholder": "such as pause"}),
    )
    actor = django_filters.CharFilter(widget=forms.HiddenInput)
    subject_kind = django_filters.CharFilter(widget=forms.HiddenInput)
    subject_id = django_filters.CharFilter(widget=forms.HiddenInput)
    request_id = django_filters.CharFilter(widget=forms.HiddenInput)

    def of_action(self, events: Events, name: str, start: str) -> Events:
        """An action, or the start of one."""
        return events.filter(action__in=[a for a in recorded_actions() if a.startswith(start)])
