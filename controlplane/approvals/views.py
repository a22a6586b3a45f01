from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from controlplane.accounts.authentication import actor_of
from controlplane.accounts.models import User
from controlplane.approvals import services
from controlplane.approvals.filters import APPROVALS, ApprovalFilter
from controlplane.approvals.models import Approval
from controlplane.approvals.subjects import subject_of
from controlplane.forms import ProseField, cleaned
from controlplane.pages import refusals_as_messages
from controlplane.paging import listing


class DecisionForm(forms.Form):
    digest = forms.CharField(widget=forms.HiddenInput)
    comment = ProseField(required=False, help_text="Needed to send back or withdraw.")


def decision_panel(actor: User, approval: Approval) -> dict[str, Any]:
    """The context of `approvals/decision.html`, which stands on the subject's own page."""
    if not approval.is_pending:
        return {"approval": approval}
    obstacle = subject_of(approval).obstacle()
    return {
        "approval": approval,
        "decision_form": DecisionForm(initial={"digest": approval.digest}),
        "approval_refusal": obstacle or services.approval_refusal(actor, approval),
        "send_back_refusal": services.send_back_refusal(actor, approval),
    }


def inbox(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    context = listing(request, ApprovalFilter, APPROVALS.exclude(state=Approval.State.PENDING))
    pending = ApprovalFilter(request.GET, APPROVALS.filter(state=Approval.State.PENDING)).qs
    context["waiting"] = [
        (approval, not services.approval_refusal(actor, approval))
        for approval in pending.order_by("pk")
    ]
    return render(request, "approvals/inbox.html", context)


def approval(request: HttpRequest, pk: int) -> HttpResponse:
    return redirect(subject_of(get_object_or_404(Approval, pk=pk)).url())


@require_POST
def approve(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(Approval, pk=pk)
    with refusals_as_messages(request):
        decision = cleaned(DecisionForm(request.POST))
        services.approve(actor=actor_of(request), approval=found, **decision)
    return approval(request, pk)


@require_POST
def send_back(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(Approval, pk=pk)
    with refusals_as_messages(request):
        comment = cleaned(DecisionForm(request.POST))["comment"]
        services.send_back(actor=actor_of(request), approval=found, comment=comment)
    return approval(request, pk)
