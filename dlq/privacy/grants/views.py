from datetime import timedelta

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from consumers.views import heading
from controlplane.accounts.authentication import actor_of
from controlplane.accounts.models import User
from controlplane.forms import MomentField, MomentInput, ProseField, refusals_on
from controlplane.pages import posted, refusals_as_messages
from dlq.privacy.grants import services
from dlq.privacy.grants.models import Grant, active_grants
from dlq.privacy.rules import rules_of

_ENDED_SHOWN = 20


class GrantForm(forms.Form):
    user = forms.ModelChoiceField(
        User.objects.filter(is_active=True, is_auditor=False).order_by("username"),
        to_field_name="username",
        label="Person",
    )
    reason = ProseField(help_text="Why they need to see these payloads.")
    expires_at = MomentField(
        label="Expires (UTC)",
        widget=MomentInput(format="%Y-%m-%dT%H:%M"),
        initial=lambda: timezone.now() + timedelta(days=1),
        help_text=f"Within {services.MAX_DAYS} days.",
    )


def grants(request: HttpRequest, name: str) -> HttpResponse:
    context, actor = heading(request, name), actor_of(request)
    consumer, form = context["consumer"], GrantForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            services.give(actor=actor, consumer=consumer, **form.cleaned_data)
            return redirect("grants", name)
    rows = (
        Grant.objects.filter(consumer=consumer).select_related("user", "given_by").order_by("-pk")
    )
    active = active_grants().values("pk")
    context |= {
        "form": form,
        "grants": [*rows.filter(pk__in=active), *rows.exclude(pk__in=active)[:_ENDED_SHOWN]],
        "rules": rules_of([consumer]),
        "grant_refusal": services.refusal(actor, consumer),
    }
    return render(request, "dlq/grants.html", context)


@require_POST
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    grant = get_object_or_404(Grant, pk=pk)
    with refusals_as_messages(request):
        services.revoke(actor=actor_of(request), grant=grant)
    return redirect("grants", grant.consumer.name)
