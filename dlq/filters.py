"""What chooses dead letters: one filter for page, API, export and bulk action."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import django_filters
from django import forms
from django.core.exceptions import ValidationError
from django.core.validators import EMPTY_VALUES
from django.db.models import F, Q, QuerySet
from django.http import QueryDict

from consumers.models import Consumer
from consumers.registry.filters import OfConsumerFilter
from controlplane.accounts.authentication import actor_of
from controlplane.accounts.models import User
from controlplane.forms import MomentFilter, MomentInput
from dlq.formats.catalog import FORMATS
from dlq.groups import counts
from dlq.groups.assigning import OVERFLOW
from dlq.models import DeadLetter, FailureGroup, Replay, ReplayItem
from dlq.privacy import search
from dlq.privacy.staleness import current

Letters = QuerySet[DeadLetter]

DEAD_LETTERS = DeadLetter.objects.defer(
    "sealed_record", "sealed_original", "terms"
).prefetch_related("consumer__cluster", "consumer__team", "consumer__approved", "assignee")
REPLAYS = Replay.objects.select_related(
    "job", "approval__requested_by", "approval__decided_by", "approval__team"
).prefetch_related("consumer__cluster", "approval__cluster")

ME, NOBODY = "@me", "@nobody"
OF_THE_PAGE = ("by", "sort", "cursor", "limit")
"""These say how a list is shown, not what is in it."""
_TICKED_GROUP = re.compile(r"group-([0-9]{1,18})")


class IdFilter(django_filters.NumberFilter):  # type: ignore[misc]
    field_class = forms.IntegerField

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, min_value=-(2**63), max_value=2**63 - 1, **options)


class IdsFilter(django_filters.BaseInFilter, IdFilter):  # type: ignore[misc]
    pass


def _text(label: str, method: str | None = None, example: str = "", **options: Any) -> Any:
    widget = forms.TextInput({"placeholder": example} if example else {})
    return django_filters.CharFilter(
        label=label, method=method, max_length=1000, widget=widget, **options
    )


class DeadLetterFilter(django_filters.FilterSet):  # type: ignore[misc]
    """Names are looked up first: with ids in the query, PostgreSQL can tell which index to walk."""

    consumer = _text("Consumer", "of_consumers")
    team = _text("Team", "of_consumers")
    text = _text("Search", "searching", help_text="Words of the error, key, headers or payload.")
    state = django_filters.ChoiceFilter(choices=DeadLetter.State.choices, empty_label="Any")
    error_class = _text("Exception", "failed_with", "Part of its name")
    event_type = _text("Event type", "of_event_type")
    key = _text("Key", "searching")
    event_id = _text("Event id", "searching")
    header = _text("Header", "searching", "name=value")
    since = MomentFilter("failed_at", "gte", label="Since (UTC)", widget=MomentInput)
    until = MomentFilter("failed_at", "lt", label="Until (UTC)", widget=MomentInput)
    origin_topic = _text("Origin topic")
    origin_partition = IdFilter(label="Origin partition")
    origin_offset = IdFilter(label="Origin offset")
    format = django_filters.ChoiceFilter(
        choices=[(name, each.label) for name, each in FORMATS.items()], empty_label="Any"
    )
    assignee = _text("Assignee", "assigned_to", f"{ME}, {NOBODY}")
    group = IdFilter("group_id", label="Failure group", widget=forms.HiddenInput)
    same_key_as = IdFilter(
        method="with_key_of", label="Same key as dead letter", widget=forms.HiddenInput
    )
    ids = IdsFilter(
        "id", label="Ids", help_text="Ids, with commas between them.", widget=forms.HiddenInput
    )

    class Meta:
        model = DeadLetter
        fields: list[str] = []

    def __init__(self, *args: Any, actor: User | None = None, **options: Any) -> None:
        super().__init__(*args, **options)
        self._actor = actor

    @property
    def actor(self) -> User:
        return self._actor or actor_of(self.request)

    @property
    def given(self) -> dict[str, Any]:
        """The filters that have a value."""
        return {name: v for name, v in self.form.cleaned_data.items() if v not in EMPTY_VALUES}

    def is_valid(self) -> bool:
        """Only a search can tell that it is too long, so the query is built here."""
        if super().is_valid():
            try:
                _ = self.qs
            except ValidationError as error:
                self.form.add_error("text", error)
        return bool(super().is_valid())

    @cached_property
    def kept_counts(self) -> dict[str, int]:
        """By state, and under "" of all, as far as they are known without counting rows."""
        if not self.is_valid():
            return {}
        narrowing = self.given.keys() - {"state"}
        if narrowing <= {"consumer", "team"}:
            by_state = counts.by_state(consumers_named(self.given))
            return {"": sum(by_state.values()), **by_state}
        if narrowing == {"group"}:
            group = FailureGroup.objects.filter(pk=self.given["group"]).first()
            return _counts_of(group) if group else {}
        return {}

    def count(self) -> counts.Count:
        if not self.is_valid():
            return counts.Count(0)
        kept = self.kept_counts.get(self.given.get("state", ""))
        return counts.capped(self.qs) if kept is None else counts.Count(kept)

    def of_consumers(self, rows: Letters, by: str, name: str) -> Letters:
        return rows.filter(consumer__in=_ids(consumers_named({by: name})))

    def of_event_type(self, rows: Letters, _: str, name: str) -> Letters:
        return current(rows).filter(event_type=name)

    def assigned_to(self, rows: Letters, _: str, login: str) -> Letters:
        """A dead letter with no assignee of its own has its group's."""
        groups = FailureGroup.objects.exclude(assignee=None)
        if login == NOBODY:
            return rows.filter(assignee=None).exclude(group__in=_ids(groups))
        people = _ids(User.objects.filter(username=self.actor.username if login == ME else login))
        theirs = _ids(groups.filter(assignee__in=people))
        return rows.filter(Q(assignee__in=people) | Q(assignee=None, group__in=theirs))

    def searching(self, rows: Letters, part: str, value: str) -> Letters:
        find = {
            "text": search.by_text,
            "key": search.by_key,
            "event_id": search.by_event_id,
            "header": search.by_header,
        }[part]
        return find(self.actor, rows, value)

    def failed_with(self, rows: Letters, _: str, name: str) -> Letters:
        """There are few groups, and all but the overflow have their dead letters' exception."""
        named = Q(error_class__icontains=name)
        alike = _ids(FailureGroup.objects.filter(named))
        mixed = _ids(FailureGroup.objects.filter(fingerprint=OVERFLOW.fingerprint()))
        return rows.filter(Q(group__in=alike) | Q(named, group__in=mixed))

    def with_key_of(self, rows: Letters, _: str, pk: int) -> Letters:
        """Names a key without spelling it, so it serves for a masked, long or binary one."""
        letter = DEAD_LETTERS.filter(pk=pk).first()
        if not letter:
            return rows.none()
        itself = DeadLetter.objects.filter(pk=pk)
        others = search.with_same_key(self.actor, letter)
        return rows.filter(pk__in=others.values("pk").union(itself.values("pk")))


def consumers_named(criteria: Mapping[str, Any]) -> QuerySet[Consumer]:
    lookups = {"consumer": "name", "team": "team__name"}
    return Consumer.objects.filter(**{lookups[k]: v for k, v in criteria.items() if k in lookups})


def chosen(actor: User, query: QueryDict) -> Letters:
    """The dead letters that a list's query string stands for: its ticks, or all that match.

    Raises ValidationError for a filter that would otherwise be ignored, and so widen the choice.
    """
    criteria = query.copy()
    picks, is_ticked = criteria.pop("pick", []), criteria.pop("ticked", None)
    for name in OF_THE_PAGE:
        criteria.pop(name, None)
    if unknown := criteria.keys() - DeadLetterFilter.base_filters.keys():
        known = ", ".join(DeadLetterFilter.base_filters)
        raise ValidationError(f"Unknown filter: {', '.join(sorted(unknown))}. Known are: {known}.")
    if repeated := [name for name, values in criteria.lists() if len(set(values)) > 1]:
        raise ValidationError(f"A filter takes one value: {', '.join(repeated)}.")
    letters = _matching(actor, criteria, DEAD_LETTERS)
    if groups := ticked_groups(query):
        return letters.filter(group__in=groups)
    if picks:
        letters = _matching(actor, {"ids": ",".join(picks)}, letters)
    return letters.none() if (is_ticked or picks) and not any(picks) else letters


def ticked_groups(query: QueryDict) -> list[int]:
    """None, unless all the ticks are on failure groups."""
    picks = set(query.getlist("pick"))
    groups = sorted(int(found[1]) for pick in picks if (found := _TICKED_GROUP.fullmatch(pick)))
    return groups if len(groups) == len(picks) else []


def _matching(actor: User, criteria: Any, letters: Letters) -> Letters:
    filters = DeadLetterFilter(criteria, letters, actor=actor)
    if not filters.is_valid():
        form = filters.form
        raise ValidationError(
            [f"{form[name].label}: {' '.join(errors)}" for name, errors in form.errors.items()]
        )
    return filters.qs  # type: ignore[no-any-return]


def _counts_of(group: FailureGroup) -> dict[str, int]:
    """A group does not tell its closed dead letters apart by state, unless it has none."""
    known = dict.fromkeys(DeadLetter.State.values, 0) if group.waiting == group.total else {}
    in_replay = group.waiting - group.open
    return known | {"": group.total, "open": group.open, "in-replay": in_replay}


def _ids(rows: QuerySet[Any]) -> list[int]:
    return list(rows.values_list("pk", flat=True))


class ReplayFilter(OfConsumerFilter):
    state = django_filters.ChoiceFilter(choices=Replay.State.choices, empty_label="Any")


class ReplayItemFilter(django_filters.FilterSet):  # type: ignore[misc]
    replay = IdFilter("replay_id")
    dead_letter = IdFilter("dead_letter_id")
    outcome = django_filters.ChoiceFilter(
        choices=[*ReplayItem.Outcome.choices, ("sent", "Sent"), ("not-sent", "Not sent")],
        method="with_fate",
    )

    def with_fate(self, items: QuerySet[ReplayItem], _: str, fate: str) -> QuerySet[ReplayItem]:
        if fate in ReplayItem.Outcome.values:
            return items.filter(outcome=fate)
        is_sent = Q(number__lt=F("replay__sent"))
        return items.filter(is_sent if fate == "sent" else ~is_sent, outcome="")
