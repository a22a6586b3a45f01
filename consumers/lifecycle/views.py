from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from consumers.lifecycle import ownership, services
from consumers.views import heading
from controlplane.accounts.authentication import actor_of
from controlplane.accounts.models import Team
from controlplane.forms import ProseField, refusals_on


class HandoverForm(forms.Form):
    team = forms.ModelChoiceField(
        Team.objects.all(),
        to_field_name="name",
        label="Receiving team",
        empty_label="Choose a team",
    )
    reason = ProseField(help_text="Their approver reads this.")


class RetirementForm(forms.Form):
    reason = ProseField(help_text="Whoever looks for it later reads this.")


def ownership_page(request: HttpRequest, name: str) -> HttpResponse:
    actor, context = actor_of(request), heading(request, name)
    consumer, deed = context["consumer"], request.POST.get("deed")
    handover = HandoverForm(request.POST if deed == "hand-over" else None, auto_id="handover-%s")
    retirement = RetirementForm(request.POST if deed == "retire" else None, auto_id="retire-%s")
    if handover.is_valid():
        with refusals_on(handover):
            services.hand_over(actor=actor, consumer=consumer, **handover.cleaned_data)
            return redirect(consumer)
    if retirement.is_valid():
        with refusals_on(retirement):
            services.retire(actor=actor, consumer=consumer, **retirement.cleaned_data)
            return redirect(consumer)
    denied = context["define_refusal"]
    context |= {
        "handover": handover,
        "handover_refusal": denied or ownership.handover_refusal(actor, consumer),
        "retirement": retirement,
        "retirement_refusal": denied or services.retirement_obstacle(consumer),
    }
    return render(request, "consumers/ownership.html", context)
