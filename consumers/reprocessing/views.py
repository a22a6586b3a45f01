from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from consumers.registry.filters import CONSUMERS
from consumers.reprocessing import drafts, scope, services
from consumers.reprocessing.filters import BACKFILLS, RESETS, PlanFilter
from consumers.reprocessing.forms import BackfillForm, PlanForm, ReasonForm, ResetForm
from consumers.reprocessing.models import Backfill, Plan, Reset
from consumers.reprocessing.progress import progress_of
from controlplane.accounts.authentication import actor_of
from controlplane.accounts.policy import Permission, refusal
from controlplane.approvals.views import decision_panel
from controlplane.forms import refusals_on
from controlplane.pages import posted, refusals_as_messages
from controlplane.paging import listing

_ROWS: dict[str, Any] = {Reset.kind: RESETS, Backfill.kind: BACKFILLS}
_MODELS: dict[str, type[Plan]] = {Reset.kind: Reset, Backfill.kind: Backfill}
_FORMS: dict[str, type[PlanForm]] = {Reset.kind: ResetForm, Backfill.kind: BackfillForm}


def plans(request: HttpRequest, kind: str) -> HttpResponse:
    context = listing(request, PlanFilter, _ROWS[kind])
    context["rows"] = [(row, progress_of(row)) for row in context["page"].rows]
    form = context["filters"]
    name = form.cleaned_data.get("consumer") if form.is_valid() else None
    if name and (consumer := CONSUMERS.filter(name=name).first()):
        denied = refusal(actor_of(request), Permission.OPERATE, consumer)
        context |= {"consumer": consumer, "refusal": scope.obstacle(consumer, kind) or denied}
    return render(request, "consumers/reprocessing/list.html", context | {"kind": kind})


def new(request: HttpRequest, name: str, kind: str) -> HttpResponse:
    """The terms live in the address, which shows their preview. Posting to it asks for that."""
    actor, consumer = actor_of(request), get_object_or_404(CONSUMERS, name=name)
    form = _FORMS[kind](consumer, kind, request.GET or None)
    reason = ReasonForm(posted(request))
    denied = scope.obstacle(consumer, kind) or refusal(actor, Permission.OPERATE, consumer)
    common: dict[str, Any] = {"actor": actor, "kind": _MODELS[kind], "consumer": consumer}
    context = {
        "consumer": consumer,
        "cluster": consumer.cluster,
        "kind": kind,
        "form": form,
        "reason_form": reason,
        "refusal": denied,
        "standing": _ROWS[kind].filter(consumer=consumer, ended_at=None).first(),
    }
    if form.is_valid() and reason.is_valid():
        with refusals_on(reason):
            return redirect(services.ask(**common, **form.terms, **reason.cleaned_data)[0])
    if form.is_valid() and not denied:
        with refusals_on(form):
            context["plan"] = services.preview(**common, **form.terms)
    return render(request, "consumers/reprocessing/new.html", context)


def undo(request: HttpRequest, pk: int) -> HttpResponse:
    actor, done = actor_of(request), get_object_or_404(RESETS, pk=pk)
    reason, consumer = ReasonForm(posted(request)), done.consumer
    if reason.is_valid():
        with refusals_on(reason):
            return redirect(services.ask_to_undo(actor=actor, reset=done, **reason.cleaned_data)[0])
    with refusals_as_messages(request):
        if denied := refusal(actor, Permission.OPERATE, consumer):
            raise PermissionDenied(denied)
        context = {
            "consumer": consumer,
            "cluster": consumer.cluster,
            "kind": Reset.kind,
            "plan": drafts.undoing(done),
            "reason_form": reason,
            "standing": RESETS.filter(consumer=consumer, ended_at=None).first(),
        }
        return render(request, "consumers/reprocessing/new.html", context)
    return redirect(done)


def plan(request: HttpRequest, pk: int, kind: str) -> HttpResponse:
    actor, found = actor_of(request), get_object_or_404(_ROWS[kind], pk=pk)
    denied = refusal(actor, Permission.OPERATE, found.consumer)
    context = {
        "plan": found,
        "kind": kind,
        "consumer": found.consumer,
        "cluster": found.consumer.cluster,
        "progress": progress_of(found),
        "refusal": denied,
        "cancel_refusal": services.cancel_obstacle(found) or denied,
        **decision_panel(actor, found.approval),
    }
    if isinstance(found, Reset):
        context["undo_refusal"] = drafts.undo_obstacle(found) or denied
    return render(request, "consumers/reprocessing/plan.html", context)


@require_POST
def steer(request: HttpRequest, pk: int, kind: str, verb: str) -> HttpResponse:
    found = get_object_or_404(_ROWS[kind], pk=pk)
    with refusals_as_messages(request):
        getattr(services, verb)(actor=actor_of(request), plan=found)
    return redirect(found)
