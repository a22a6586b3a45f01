from collections import Counter

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from consumers.registry import services
from consumers.registry.forms import DefinitionForm
from consumers.registry.models import Consumer
from consumers.views import heading, registration_refusal
from controlplane.accounts.authentication import actor_of
from controlplane.accounts.forms import TokenForm
from controlplane.accounts.models import Team
from controlplane.accounts.policy import Permission, teams_where
from controlplane.approvals.views import decision_panel
from controlplane.forms import refusals_on
from controlplane.pages import posted, refusals_as_messages
from towpath.changes import changes_between, flatten


def register(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    form = DefinitionForm(posted(request), teams_where(actor, Permission.DEFINE))
    if form.is_valid():
        with refusals_on(form):
            consumer = services.register(
                actor=actor, definition=form.definition(), reason=form.cleaned_data["reason"]
            )
            return redirect(consumer.current)
    context = {"form": form, "refusal": registration_refusal(actor)}
    return render(request, "consumers/definition_form.html", context)


def revise(request: HttpRequest, name: str) -> HttpResponse:
    context = heading(request, name)
    consumer = context["consumer"]
    form = DefinitionForm(posted(request), list(Team.objects.all()), consumer.latest)
    if form.is_valid():
        with refusals_on(form):
            proposed = services.revise(
                actor=actor_of(request),
                consumer=consumer,
                definition=form.definition(),
                reason=form.cleaned_data["reason"],
                base=form.cleaned_data["base"] or 0,
            )
            return redirect(proposed)
    context |= {"form": form, "refusal": context["define_refusal"]}
    return render(request, "consumers/definition_form.html", context)


def revision(request: HttpRequest, name: str, number: int) -> HttpResponse:
    context = heading(request, name)
    revisions = context["consumer"].revisions.select_related("approval").order_by("-number")
    shown = get_object_or_404(revisions, number=number)
    # An approver must see all that differs from what runs, not just from the last draft.
    earlier = revisions.filter(number__lt=number)
    before = earlier.filter(approval__state="approved").first() or earlier.first()
    context |= decision_panel(actor_of(request), shown.approval) | {
        "revision": shown,
        "revisions": revisions[:20],
        "verdicts": Counter(item.status.value for item in shown.review.items).items(),
        "before": before,
        "changes": changes_between(before.definition, shown.definition) if before else [],
        "settings": flatten(shown.definition.as_data()).items(),
    }
    return render(request, "consumers/revision.html", context)


def run(request: HttpRequest, name: str) -> HttpResponse:
    context = heading(request, name)
    consumer = context["consumer"]
    initial = {"name": consumer.name, "days": services.TOKEN_DAYS}
    form = TokenForm(posted(request), initial=initial)
    if form.is_valid():
        with refusals_on(form):
            context["issued"] = services.issue_token(
                actor=actor_of(request), consumer=consumer, **form.cleaned_data
            )
    context |= {"form": form, "tokens": services.tokens_of(consumer), "url": settings.TOWPATH_URL}
    return render(request, "consumers/run.html", context)


@require_POST
def revoke(request: HttpRequest, name: str, pk: int) -> HttpResponse:
    token = get_object_or_404(services.tokens_of(get_object_or_404(Consumer, name=name)), pk=pk)
    with refusals_as_messages(request):
        services.revoke_token(actor=actor_of(request), token=token)
    return redirect("run", name)
