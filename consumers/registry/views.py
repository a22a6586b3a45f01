"""A revision's page, the list of revisions, and how to run a consumer."""

from typing import Any

from django import forms
from django.conf import settings
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from consumers.promotions import services as promotions
from consumers.promotions.models import Promotion
from consumers.registry import returning, services
from consumers.registry.drafts import baseline_of
from consumers.registry.models import Consumer, Revision
from consumers.views import heading
from consumers.waivers import services as waivers
from controlplane.accounts.authentication import actor_of
from controlplane.accounts.forms import TokenForm
from controlplane.accounts.models import User
from controlplane.approvals import break_glass
from controlplane.approvals.models import Approval
from controlplane.approvals.views import decision_panel
from controlplane.forms import ProseField, cleaned, refusals_on
from controlplane.pages import posted, refusals_as_messages
from towpath.changes import changes_between, flatten
from towpath.review import crash_table

_RECENT = 6
_PAGE = 25


class ReturnForm(forms.Form):
    reason = ProseField(required=False, help_text="Needed to break the glass.")


def revision(request: HttpRequest, name: str, number: int) -> HttpResponse:
    context = heading(request, name)
    consumer, denied = context["consumer"], context["define_refusal"]
    revisions = consumer.revisions.select_related("approval").order_by("-number")
    shown = get_object_or_404(revisions, number=number)
    before = baseline_of(shown)
    promotion = Promotion.objects.filter(copy=shown).first()
    before = before or (promotion.source if promotion else None)
    stands = shown.approval.is_pending or shown == consumer.approved
    context |= decision_panel(actor_of(request), shown.approval) | {
        "revision": shown,
        "revisions": revisions[:_RECENT],
        "before": before,
        "changes": changes_between(before.definition, shown.definition) if before else [],
        "promotion": promotion,
        "crashes": crash_table(shown.definition),
        "waivers": shown.waivers.select_related("asked_by"),
        "can_waive": not waivers.obstacle(shown),
        "is_past": not stands,
        "promote_refusal": promotions.obstacle(consumer),
        "is_editable": not denied and shown == consumer.latest,
        "settings": [
            (path, value, path in shown.definition.assumed)
            for path, value in flatten(shown.definition.as_data()).items()
            if value != [] and path.partition(".")[0] not in ("answers", "assumed")
        ],
    }
    context |= _way_back(actor_of(request), consumer, shown)
    return render(request, "consumers/revision.html", context)


def _way_back(actor: User, consumer: Consumer, shown: Revision) -> dict[str, Any]:
    if shown.approval.state != Approval.State.APPROVED or consumer.retired_at:
        return {}
    if not (changes := changes_between(consumer.definition, shown.definition)):
        return {}
    denied = break_glass.team_refusal(actor, consumer) or returning.obstacle(consumer, shown)
    return {"way_back": changes, "return_form": ReturnForm(), "return_refusal": denied}


def history(request: HttpRequest, name: str) -> HttpResponse:
    context = heading(request, name)
    revisions = context["consumer"].revisions.order_by("-number").prefetch_related("waivers")
    revisions = revisions.select_related("approval__requested_by", "approval__decided_by")
    page = Paginator(revisions, _PAGE).get_page(request.GET.get("page"))
    rows = list(revisions[page.start_index() - 1 : page.end_index() + 1])
    context["page"] = page
    context["rows"] = [
        (row, changes_between(before.definition, row.definition) if before else [])
        for row, before in zip(rows[:_PAGE], [*rows[1:], None], strict=False)
    ]
    return render(request, "consumers/revisions.html", context)


@require_POST
def propose_again(request: HttpRequest, name: str, number: int) -> HttpResponse:
    shown = get_object_or_404(Revision, consumer__name=name, number=number)
    with refusals_as_messages(request):
        why = cleaned(ReturnForm(request.POST))
        shown = services.propose_again(actor=actor_of(request), revision=shown, **why)
    return redirect(shown)


@require_POST
def return_now(request: HttpRequest, name: str, number: int) -> HttpResponse:
    shown = get_object_or_404(Revision, consumer__name=name, number=number)
    with refusals_as_messages(request):
        why = cleaned(ReturnForm(request.POST))
        shown = returning.return_now(actor=actor_of(request), revision=shown, **why)
    return redirect(shown)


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
