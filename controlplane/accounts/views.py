from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from controlplane.accounts import forms, services, tokens
from controlplane.accounts.authentication import actor_of
from controlplane.accounts.models import Membership, Team, User
from controlplane.accounts.policy import Permission, Place, refusal
from controlplane.audit.chain import values
from controlplane.forms import refusals_on
from controlplane.pages import posted, refusals_as_messages


def people(request: HttpRequest) -> HttpResponse:
    context = {
        "people": User.objects.order_by("username").prefetch_related("memberships__team"),
        "teams": Team.objects.prefetch_related("memberships"),
        "refusal": refusal(actor_of(request), Permission.ADMINISTER),
    }
    return render(request, "accounts/people.html", context)


def add_person(request: HttpRequest) -> HttpResponse:
    form = forms.NewPersonForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            services.create_user(actor=actor_of(request), **form.cleaned_data)
            return redirect("people")
    return _admin_form(request, form=form, title="Add a person", submit="Add person")


def person(request: HttpRequest, pk: int) -> HttpResponse:
    user = get_object_or_404(User, pk=pk)
    form = forms.PersonForm(posted(request), initial=values(user, User.FLAGS))
    if form.is_valid():
        with refusals_on(form):
            services.update_user(actor=actor_of(request), user=user, **form.cleaned_data)
            return redirect("people")
    return _admin_form(request, form=form, title=user.username, submit="Save")


def add_team(request: HttpRequest) -> HttpResponse:
    form = forms.TeamForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            return redirect(services.create_team(actor=actor_of(request), **form.cleaned_data))
    return _admin_form(request, form=form, title="Add a team", submit="Add team")


def team(request: HttpRequest, name: str) -> HttpResponse:
    actor, team = actor_of(request), get_object_or_404(Team, name=name)
    form = forms.MemberForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            services.grant_role(actor=actor, team=team, **form.cleaned_data)
            return redirect(team)
    context = {
        "team": team,
        "members": team.memberships.select_related("user").order_by("user__username"),
        "form": form,
        "refusal": refusal(actor, Permission.MANAGE_TEAM, Place(team, "")),
        "break_glass_refusal": refusal(actor, Permission.ALLOW_BREAK_GLASS, Place(team, "")),
    }
    return render(request, "accounts/team.html", context)


@require_POST
def set_break_glass(request: HttpRequest, name: str) -> HttpResponse:
    team, is_allowed = get_object_or_404(Team, name=name), "allow" in request.POST
    with refusals_as_messages(request):
        services.update_team(actor=actor_of(request), team=team, allow_break_glass=is_allowed)
    return redirect(team)


@require_POST
def remove_member(request: HttpRequest, pk: int) -> HttpResponse:
    membership = get_object_or_404(Membership, pk=pk)
    with refusals_as_messages(request):
        services.remove_member(actor=actor_of(request), membership=membership)
    return redirect(membership.team)


def personal_tokens(request: HttpRequest) -> HttpResponse:
    actor, issued = actor_of(request), None
    form = forms.TokenForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            issued = tokens.issue_personal(actor=actor, **form.cleaned_data)
            form = forms.TokenForm()
    context = {"form": form, "issued": issued, "tokens": tokens.personal_tokens(actor)}
    return render(request, "accounts/tokens.html", context)


@require_POST
def revoke_token(request: HttpRequest, pk: int) -> HttpResponse:
    actor = actor_of(request)
    token = get_object_or_404(tokens.personal_tokens(actor), pk=pk)
    tokens.revoke_personal(actor=actor, token=token)
    return redirect("tokens")


def _admin_form(request: HttpRequest, **context: object) -> HttpResponse:
    context["refusal"] = refusal(actor_of(request), Permission.ADMINISTER)
    return render(request, "form_page.html", context)
