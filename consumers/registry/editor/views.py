from functools import partial
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.debug import sensitive_post_parameters

from consumers.registry import services
from consumers.registry.drafts import EditConflict, latest_of
from consumers.registry.editor.forms import DefinitionForm, Settings
from consumers.registry.editor.importing import fill
from consumers.registry.editor.preview import preview_of
from consumers.registry.editor.suggestions import suggestions_for
from consumers.registry.models import Consumer, Revision
from consumers.views import heading, registration_refusal
from controlplane.accounts.authentication import actor_of
from controlplane.accounts.models import Team, User
from controlplane.accounts.policy import Permission, teams_where
from controlplane.forms import refusals_on
from towpath.changes import flatten
from towpath.files import DefinitionError

Context = dict[str, Any]


@sensitive_post_parameters()
def register(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    context = {"refusal": registration_refusal(actor)}
    return _edit(request, context, teams_where(actor, Permission.DEFINE), None)


@sensitive_post_parameters()
def revise(request: HttpRequest, name: str) -> HttpResponse:
    context = heading(request, name)
    context["refusal"] = context["define_refusal"]
    return _edit(request, context, list(Team.objects.all()), context["consumer"])


def _edit(
    request: HttpRequest, context: Context, teams: list[Team], consumer: Consumer | None
) -> HttpResponse:
    make = partial(DefinitionForm, teams=teams, consumer=consumer)

    def showing(settings: Settings, **others: Any) -> DefinitionForm:
        form = make(None)
        form.show(settings, **{key: request.POST.get(key) for key in ("reason", "base")} | others)
        return form

    if request.method != "POST":
        if not consumer:
            return _page(request, context, make(None))
        start = context["start"] = latest_of(consumer)
        return _page(request, context, showing(flatten(start.data), base=start.number))

    form = make(request.POST)
    if request.headers.get("HX-Request"):
        return render(request, "consumers/editor/live.html", _beside(form))
    if "fill" in request.POST:
        try:
            filling = context["filling"] = fill(request, form)
        except DefinitionError as error:
            return _page(request, context | {"file_error": str(error)}, showing(form.settings()))
        return _page(request, context, showing(filling.settings))

    outcome = _submit(actor_of(request), form)
    if isinstance(outcome, Revision):
        return redirect(outcome)
    if outcome:
        context["conflict"] = outcome
        form = showing(outcome.settings, base=outcome.latest.number)
    return _page(request, context, form)


def _submit(actor: User, form: DefinitionForm) -> Revision | EditConflict | None:
    """None if it is refused for a reason that now stands on the form."""
    if not form.is_valid():
        return None
    reason, base = form.cleaned_data["reason"], form.cleaned_data["base"] or 0
    with refusals_on(form):
        definition = form.definition()
        if not form.consumer:
            return services.register(actor=actor, definition=definition, reason=reason).current
        try:
            return services.revise(
                actor=actor, consumer=form.consumer, definition=definition, reason=reason, base=base
            )
        except EditConflict as conflict:
            return conflict
    return None


def _beside(form: DefinitionForm) -> Context:
    preview = preview_of(form)
    return {
        "form": form,
        "preview": preview,
        "questions": [(item, form[f"answers.{item.rule}"]) for item in preview.questions],
        "suggestions": suggestions_for(form),
    }


def _page(request: HttpRequest, context: Context, form: DefinitionForm) -> HttpResponse:
    return render(request, "consumers/editor/page.html", context | _beside(form))
