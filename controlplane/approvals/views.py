from typing import Any

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from controlplane.accounts.authentication import actor_of
from controlplane.accounts.models import User
from controlplane.approvals import break_glass, consents, forms, services
from controlplane.approvals.filters import APPROVALS, ApprovalFilter
from controlplane.approvals.inbox import UNREVIEWED, waiting_for
from controlplane.approvals.models import Approval, Consent
from controlplane.approvals.subjects import subject_of
from controlplane.forms import cleaned
from controlplane.pages import refusals_as_messages
from controlplane.paging import listing


def decision_panel(actor: User, approval: Approval) -> dict[str, Any]:
    """The context of `approvals/decision.html`, which stands on the subject's own page."""
    bound = {"digest": approval.digest}
    is_open = approval.is_pending and not approval.is_overdue
    context: dict[str, Any] = {
        "approval": approval,
        "is_undecided": is_open,
        "consents": [
            (consent, forms.ConsentForm(initial=bound, auto_id=f"consent{consent.pk}_%s"))
            if is_open and consent.is_pending and not consents.answer_refusal(actor, consent)
            else (consent, None)
            for consent in approval.consents.select_related("team", "decided_by")
        ],
    }
    if approval.is_unreviewed:
        context["glass_review_form"] = forms.ReviewForm()
        context["glass_review_refusal"] = break_glass.review_refusal(actor, approval)
    if not is_open:
        return context
    subject = subject_of(approval)
    obstacle = services.obstacle(approval, subject)
    if actor == approval.requested_by and not break_glass.team_refusal(actor, approval):
        context["break_glass_form"] = forms.BreakGlassForm(initial=bound, auto_id="glass_%s")
        context["break_glass_refusal"] = subject.break_glass_refusal() or obstacle
    return context | {
        "decision_form": forms.DecisionForm(initial=bound),
        "approval_refusal": obstacle or services.approval_refusal(actor, approval),
        "send_back_refusal": services.send_back_refusal(actor, approval),
    }


def inbox(request: HttpRequest) -> HttpResponse:
    is_unsettled = Q(state=Approval.State.PENDING) | UNREVIEWED
    context = listing(request, ApprovalFilter, APPROVALS.exclude(is_unsettled))
    matching = ApprovalFilter(request.GET, APPROVALS.filter(is_unsettled), request=request)
    unsettled = list(matching.qs.order_by("expires_at")) if matching.is_valid() else []
    mine = set(waiting_for(actor_of(request)).values_list("pk", flat=True))
    context |= {
        "mine": mine,
        "unreviewed": [row for row in unsettled if row.broke_glass],
        "for_me": [row for row in unsettled if row.is_pending and row.pk in mine],
        "for_others": [row for row in unsettled if row.is_pending and row.pk not in mine],
    }
    return render(request, "approvals/inbox.html", context)


def approval(request: HttpRequest, pk: int) -> HttpResponse:
    return redirect(subject_of(get_object_or_404(Approval, pk=pk)).url())


@require_POST
def approve(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(Approval, pk=pk)
    with refusals_as_messages(request):
        decision = cleaned(forms.DecisionForm(request.POST))
        services.approve(actor=actor_of(request), approval=found, **decision)
    return approval(request, pk)


@require_POST
def send_back(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(Approval, pk=pk)
    with refusals_as_messages(request):
        comment = cleaned(forms.DecisionForm(request.POST))["comment"]
        services.send_back(actor=actor_of(request), approval=found, comment=comment)
    return approval(request, pk)


@require_POST
def use_break_glass(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(Approval, pk=pk)
    with refusals_as_messages(request):
        emergency = cleaned(forms.BreakGlassForm(request.POST))
        break_glass.use(actor=actor_of(request), approval=found, **emergency)
    return approval(request, pk)


@require_POST
def review(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(Approval, pk=pk)
    with refusals_as_messages(request):
        finding = cleaned(forms.ReviewForm(request.POST))
        break_glass.review(actor=actor_of(request), approval=found, **finding)
    return approval(request, pk)


@require_POST
def agree(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(Consent, pk=pk)
    with refusals_as_messages(request):
        answer = cleaned(forms.ConsentForm(request.POST))
        consents.agree(actor=actor_of(request), consent=found, **answer)
    return approval(request, found.approval_id)


@require_POST
def refuse(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(Consent, pk=pk)
    with refusals_as_messages(request):
        comment = cleaned(forms.ConsentForm(request.POST))["comment"]
        consents.refuse(actor=actor_of(request), consent=found, comment=comment)
    return approval(request, found.approval_id)
