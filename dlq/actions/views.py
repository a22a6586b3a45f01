from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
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
from dlq.filters import DEAD_LETTERS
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
    actor, group = actor_of(request), get_object_or_404(FailureGroup, pk=pk)
    form = _PAGES[verb].form(posted(request))
    if form.is_valid():
        with refusals_on(form):
            service: Any = services.assign_group if verb == "assign" else services.note_group
            service(actor=actor, group=group, **form.cleaned_data)
            return redirect(group)
    _prepare(form, actor, [group.consumer])
    context = {
        "title": f"{verb.capitalize()} {group}",
        "lead": f"{group.error_class or 'An unknown failure'} in {group.consumer}",
        "cluster": group.consumer.cluster,
        "form": form,
        "submit": verb.capitalize(),
        "refusal": access.refusal(actor, Permission.TRIAGE, group.consumer),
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
