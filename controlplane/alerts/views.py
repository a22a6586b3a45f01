from typing import cast

from django import forms
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from controlplane.accounts.authentication import actor_of
from controlplane.accounts.policy import Permission, refusal
from controlplane.alerts import services
from controlplane.alerts.deliveries import Audience
from controlplane.alerts.filters import ALERTS, DELIVERIES, AlertFilter
from controlplane.alerts.models import Alert, Delivery
from controlplane.forms import ProseField, refusals_on
from controlplane.pages import posted, refusals_as_messages
from controlplane.paging import listing
from controlplane.wording import span

_FIRING = 200
_DELIVERIES = 50
_SILENCES = (30, 120, 480, 1440, services.LONGEST_SILENCE_MINUTES)


class AnswerForm(forms.Form):
    minutes = forms.TypedChoiceField(label="What to do", coerce=int, required=False)
    reason = ProseField(help_text="For whoever looks next. It goes into the history.")

    def __init__(self, alert: Alert, data: QueryDict | None) -> None:
        super().__init__(data)
        offered = [] if alert.acknowledged_by else [("", "Acknowledge: I am on it")]
        if not alert.nature.insists:
            offered += [(str(n), f"Silence for {span(60 * n)}") for n in _SILENCES]
        cast(forms.ChoiceField, self.fields["minutes"]).choices = self.offered = offered


def alerts(request: HttpRequest) -> HttpResponse:
    """Those that fire stand above the paged past, so that an old one cannot slip off the page."""
    context = listing(request, AlertFilter, ALERTS.exclude(resolved_at=None))
    filters = AlertFilter(request.GET, ALERTS.filter(resolved_at=None).order_by("-pk"))
    firing = filters.qs if filters.is_valid() else ALERTS.none()
    shown, audience = list(firing[:_FIRING]), Audience()
    owed = Delivery.objects.filter(delivered_at=None)
    context |= {
        "firing": shown,
        "left_out": max(0, firing.count() - _FIRING),
        "unheard": sum(not audience.of(alert) for alert in shown),
        "undelivered": set(owed.values_list("alert", flat=True)),
        "failing_channels": owed.filter(job__failures__gt=0).count(),
    }
    return render(request, "alerts/list.html", context)


def alert(request: HttpRequest, pk: int) -> HttpResponse:
    actor, alert = actor_of(request), get_object_or_404(ALERTS, pk=pk)
    form = AnswerForm(alert, posted(request))
    if form.is_valid():
        with refusals_on(form):
            if form.cleaned_data["minutes"]:
                services.silence(actor=actor, alert=alert, **form.cleaned_data)
            else:
                services.acknowledge(actor=actor, alert=alert, reason=form.cleaned_data["reason"])
            return redirect(alert)
    context = {
        "alert": alert,
        "cluster": alert.cluster,
        "deliveries": DELIVERIES.filter(alert=alert).order_by("-pk")[:_DELIVERIES],
        "form": form,
        "refusal": refusal(actor, Permission.ANSWER_ALERTS, alert),
    }
    return render(request, "alerts/detail.html", context)


@require_POST
def unsilence(request: HttpRequest, pk: int) -> HttpResponse:
    alert = get_object_or_404(ALERTS, pk=pk)
    with refusals_as_messages(request):
        services.end_silence(actor=actor_of(request), alert=alert)
    return redirect(alert)
