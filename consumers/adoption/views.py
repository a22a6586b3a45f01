from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from consumers.adoption import services, suggestions
from consumers.lag.filters import GROUPS, UNOWNED, UnownedFilter
from consumers.lag.models import Group
from controlplane.accounts.authentication import actor_of
from controlplane.accounts.models import Team, User
from controlplane.accounts.policy import Permission, refusal_everywhere, teams_where
from controlplane.forms import refusals_on
from controlplane.pages import posted
from controlplane.paging import listing
from controlplane.wording import count

_ASKED = ("name", "topic")


class AdoptionForm(forms.Form):
    team = forms.ModelChoiceField(
        Team.objects.none(),
        to_field_name="name",
        empty_label="Choose a team",
        help_text="It gets their alerts from now on.",
    )

    def __init__(self, data: Any, actor: User, groups: list[Group]) -> None:
        super().__init__(data)
        teams = [team.pk for team in teams_where(actor, Permission.DEFINE)]
        self.fields["team"].queryset = Team.objects.filter(pk__in=teams)  # type: ignore[attr-defined]
        names = services.suggested_names(groups)
        for group in groups:
            topics = services.suggested_topics(group)
            self.fields[f"name-{group.pk}"] = forms.CharField(
                initial=names[group],
                widget=forms.TextInput({"aria-label": f"Name for {group}"}),
            )
            self.fields[f"topic-{group.pk}"] = forms.CharField(
                required=False,
                initial=next(iter(topics), ""),
                help_text=f"Or {', '.join(topics[1:4])}" if topics[1:] else "",
                widget=forms.TextInput(
                    {"aria-label": f"Dead-letter topic of {group}", "placeholder": "None"}
                ),
            )

    def wish(self, group: Group) -> services.Wish:
        return services.Wish(group, *(self.cleaned_data[f"{k}-{group.pk}"] for k in _ASKED))


def unowned(request: HttpRequest) -> HttpResponse:
    context = listing(request, UnownedFilter, GROUPS.filter(UNOWNED))
    context["rows"] = [(row, suggestions.dead_letter_topics(row)) for row in context["page"].rows]
    context["refusal"] = refusal_everywhere(actor_of(request), Permission.DEFINE)
    return render(request, "consumers/groups.html", context)


def adopt(request: HttpRequest) -> HttpResponse:
    actor, groups = actor_of(request), _chosen(request)
    form = AdoptionForm(posted(request), actor, groups)
    if form.is_valid():
        with refusals_on(form):
            team, wishes = form.cleaned_data["team"], [form.wish(group) for group in groups]
            outcomes = services.adopt(actor=actor, team=team, wishes=wishes)
            if adopted := [outcome.consumer for outcome in outcomes if outcome.consumer]:
                messages.success(request, f"{team} adopted {count(len(adopted), 'group')}.")
            if len(adopted) == len(groups):
                home = f"{reverse('home')}?team={team}&show=unapproved"
                return redirect(home if adopted[1:] else adopted[0])
            for outcome in outcomes:
                if outcome.refusal:
                    form.add_error(f"name-{outcome.group.pk}", outcome.refusal)
            groups = [outcome.group for outcome in outcomes if outcome.refusal]
    context = {
        "form": form,
        "rows": [(group, *(form[f"{key}-{group.pk}"] for key in _ASKED)) for group in groups],
        "is_full": len(groups) == services.MAX_GROUPS,
        "refusal": refusal_everywhere(actor, Permission.DEFINE),
    }
    return render(request, "consumers/adopt.html", context)


def _chosen(request: HttpRequest) -> list[Group]:
    """Those that were ticked or shown, or else those that match the list's filters."""
    asked, groups = posted(request) or request.GET, GROUPS.filter(UNOWNED)
    if "pick" in asked or "ticked" in asked:
        picks = [pk for pk in asked.getlist("pick") if pk.isdecimal() and len(pk) < 19]
        groups = groups.filter(pk__in=picks)
    else:
        filters = UnownedFilter(request.GET, groups)
        groups = filters.qs if filters.is_valid() else groups.none()
    return list(groups.order_by("name")[: services.MAX_GROUPS])
