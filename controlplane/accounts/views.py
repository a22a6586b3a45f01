from django.conf import settings
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from controlplane.accounts import forms, mappings, services, tokens
from controlplane.accounts.authentication import actor_of
from controlplane.accounts.models import GroupMapping, Membership, Team, User
from controlplane.accounts.policy import EVERY_ENVIRONMENT, Permission, Place, refusal, refusal_in
from controlplane.forms import refusals_on
from controlplane.pages import posted, refusals_as_messages


def people(request: HttpRequest) -> HttpResponse:
    context = {
        "people": User.objects.order_by("username").prefetch_related("memberships__team"),
        "teams": Team.objects.annotate(members=Count("memberships__user", distinct=True)).order_by(
            "name"
        ),
        "takes_passwords": settings.TOWPATH_PASSWORD_SIGN_IN,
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
    form = forms.PersonForm(posted(request), user)
    if form.is_valid():
        with refusals_on(form):
            services.update_user(actor=actor_of(request), user=user, **form.cleaned_data)
            return redirect("people")
    lead = "Signs in at the identity provider. Their groups there give them their roles."
    if not user.identity:
        chosen_by = ", ".join(user.keyholder_names())
        lead = "Signs in by password." + (f" It has been set by {chosen_by}." if chosen_by else "")
    return _admin_form(request, form=form, title=user.username, lead=lead, submit="Save")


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
        "members": team.memberships.select_related("user").order_by(
            "user__username", "environment"
        ),
        "form": form,
        "refusal": refusal_in(actor, Permission.MANAGE_TEAM, team),
        "break_glass_refusal": refusal(
            actor, Permission.ALLOW_BREAK_GLASS, Place(team, EVERY_ENVIRONMENT)
        ),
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


def group_mappings(request: HttpRequest) -> HttpResponse:
    actor, form = actor_of(request), forms.MappingForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            mappings.add(actor=actor, **form.cleaned_data)
            return redirect("mappings")
    context = {
        "mappings": GroupMapping.objects.select_related("team"),
        "issuer": settings.TOWPATH_OIDC_ISSUER,
        "form": form,
        "refusal": refusal(actor, Permission.ADMINISTER),
    }
    return render(request, "accounts/mappings.html", context)


@require_POST
def remove_mapping(request: HttpRequest, pk: int) -> HttpResponse:
    mapping = get_object_or_404(GroupMapping, pk=pk)
    with refusals_as_messages(request):
        mappings.remove(actor=actor_of(request), mapping=mapping)
    return redirect("mappings")


def personal_tokens(request: HttpRequest) -> HttpResponse:
    actor, issued = actor_of(request), None
    form = forms.PersonalTokenForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            issued = tokens.issue_personal(actor=actor, **form.cleaned_data)
            form = forms.PersonalTokenForm()
    context = {
        "form": form,
        "issued": issued,
        "tokens": tokens.personal_tokens(actor),
        "confirm_days": settings.TOWPATH_OIDC_TOKEN_DAYS if actor.identity else None,
    }
    return render(request, "accounts/tokens.html", context)


@require_POST
def revoke_token(request: HttpRequest, pk: int) -> HttpResponse:
    actor = actor_of(request)
    token = get_object_or_404(tokens.personal_tokens(actor), pk=pk)
    with refusals_as_messages(request):
        tokens.revoke_personal(actor=actor, token=token)
    return redirect("tokens")


def _admin_form(request: HttpRequest, **context: object) -> HttpResponse:
    context["refusal"] = refusal(actor_of(request), Permission.ADMINISTER)
    return render(request, "form_page.html", context)
