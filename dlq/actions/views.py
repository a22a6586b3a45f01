from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_list_or_404, get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from consumers.models import Consumer
from controlplane.accounts.authentication import actor_of
from controlplane.accounts.models import User
from controlplane.accounts.policy import Permission
from controlplane.forms import cleaned, refusals_on
from controlplane.pages import posted, refusals_as_messages
from controlplane.paging import listing
from controlplane.wording import count
from dlq import access
from dlq.actions import export, services
from dlq.actions.filters import ACTIONS, ActionFilter
from dlq.actions.forms import AssignForm, DiscardForm, ExportForm, NoteForm, RestoreForm, ShownForm
from dlq.actions.rules import EXPORT, RULES, assignable
from dlq.actions.scope import Choice, Scope, scope_of
from dlq.filters import DEAD_LETTERS, ticked_groups
from dlq.groups.filters import FAILURE_GROUPS
from dlq.models import Action, FailureGroup
from dlq.privacy.content import glances_of
from dlq.purging.timer import kept_days

_SAMPLES = 8


@dataclass(frozen=True)
class Page:
    form: type[forms.Form]
    lead: str


_PAGES = {
    "assign": Page(AssignForm, "Only someone who can work on them can be assigned."),
    "note": Page(NoteForm, "The note shows in the history of each."),
    "discard": Page(DiscardForm, "They can be restored until their payloads are purged."),
    "restore": Page(RestoreForm, "They become open again."),
    "export": Page(ExportForm, "The file holds what the pages show you: masks apply."),
}


def act(request: HttpRequest, verb: str) -> HttpResponseBase:
    """Shows the scope of the list's filters or ticks, and then acts on it."""
    if verb not in _PAGES:
        raise Http404
    if verb in ("assign", "note") and (ticked := ticked_groups(request.GET)):
        groups = get_list_or_404(FAILURE_GROUPS.order_by("pk"), pk__in=ticked)
        return _act_on_groups(request, verb, groups, _list(request))
    actor, form = actor_of(request), _PAGES[verb].form(posted(request))
    context: dict[str, Any] = {"verb": verb, "lead": _PAGES[verb].lead, "back": _list(request)}
    context["submit"] = "Save the note" if verb == "note" else verb.capitalize()
    try:
        choice = Choice.of(actor, request.GET)
    except ValidationError as error:
        return render(request, "dlq/actions/act.html", context | {"unreadable": error.messages})
    if form.is_valid():
        with refusals_on(form):
            asked = form.cleaned_data | cleaned(ShownForm(request.POST))
            if verb == "export":
                return export.download(actor=actor, choice=choice, **asked)
            return _onwards(request, services.act(actor=actor, verb=verb, choice=choice, **asked))
    scope = scope_of(actor, RULES.get(verb, EXPORT), choice.letters)
    _prepare(form, actor, list(scope.counts))
    return render(request, "dlq/actions/act.html", context | _shown(actor, scope) | {"form": form})


def actions(request: HttpRequest) -> HttpResponse:
    return render(request, "dlq/actions/list.html", listing(request, ActionFilter, ACTIONS))


def action(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(Action, pk=pk)
    consumers = Consumer.objects.filter(pk__in=found.batches.values("consumer"))
    context = {
        "action": found,
        "past": RULES[found.verb].past,
        "consumers": consumers.select_related("cluster"),
        "refusal": services.cancel_refusal(actor_of(request), found),
    }
    return render(request, "dlq/actions/progress.html", context)


@require_POST
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(Action, pk=pk)
    with refusals_as_messages(request):
        services.cancel(actor=actor_of(request), action=found)
    return redirect(found)


def act_on_group(request: HttpRequest, pk: int, verb: str) -> HttpResponse:
    group = get_object_or_404(FailureGroup, pk=pk)
    return _act_on_groups(request, verb, [group], group.get_absolute_url())


def _act_on_groups(
    request: HttpRequest, verb: str, groups: list[FailureGroup], back: str
) -> HttpResponse:
    actor, form = actor_of(request), _PAGES[verb].form(posted(request))
    if form.is_valid():
        with refusals_on(form):
            services.act_on_groups(actor=actor, verb=verb, groups=groups, **form.cleaned_data)
            return redirect(back)
    consumers = list({group.consumer for group in groups})
    _prepare(form, actor, consumers)
    refusals = (access.refusal(actor, Permission.TRIAGE, consumer) for consumer in consumers)
    clusters = {consumer.cluster for consumer in consumers}
    context = {
        "title": f"{verb.capitalize()} {count(len(groups), 'failure group')}",
        "lead": "; ".join(
            f"{g.error_class or 'An unknown failure'} in {g.consumer}" for g in groups
        ),
        "cluster": clusters.pop() if len(clusters) == 1 else None,
        "form": form,
        "submit": verb.capitalize(),
        "refusal": next(filter(None, refusals), None),
    }
    return render(request, "form_page.html", context)


def _prepare(form: forms.Form, actor: User, consumers: list[Consumer]) -> None:
    next(iter(form.fields.values())).widget.attrs["autofocus"] = True
    if isinstance(form, AssignForm):
        form.offer(assignable(consumers))
        form.initial["assignee"] = actor.username


def _shown(actor: User, scope: Scope) -> dict[str, Any]:
    newest = list(scope.letters.order_by("-pk").values_list("pk", flat=True)[:_SAMPLES])
    letters = list(DEAD_LETTERS.filter(pk__in=newest).order_by("-pk"))
    glances = glances_of(actor, letters)
    return {
        "scope": scope,
        "consumers": [
            (consumer, number, access.may_read(actor, consumer), kept_days(consumer))
            for consumer, number in scope.counts.items()
        ],
        "rows": [(letter, glances.get(letter)) for letter in letters],
    }


def _onwards(request: HttpRequest, action: Action) -> HttpResponse:
    """Back to the list, unless there is progress to watch."""
    if action.job:
        return redirect(action)
    said = [f"{RULES[action.verb].past.capitalize()} {count(action.done, 'dead letter')}."]
    said += [f"Left out {number:,}: {why}" for why, number in action.left_out.items()]
    messages.success(request, " ".join(said))
    return redirect(_list(request))


def _list(request: HttpRequest) -> str:
    query = request.GET.copy()
    for name in ("ticked", "pick"):
        query.pop(name, None)
    return reverse("dead-letters", query=query)
