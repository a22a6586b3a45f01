from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_GET

from controlplane.accounts.authentication import actor_of
from controlplane.audit import access, chain, checking, exporting, publishing, roles
from controlplane.audit.filters import recorded_actions
from controlplane.audit.models import Check
from controlplane.audit.registers import EVENTS, Register
from controlplane.exports import Format
from controlplane.forms import refusals_on
from controlplane.pages import posted, refusals_as_messages
from controlplane.paging import listing

_CHECKS_SHOWN = 10


class CheckForm(forms.Form):
    heads = forms.CharField(
        label="Heads from your log",
        required=False,
        max_length=checking.LONGEST_PASTE,
        widget=forms.Textarea({"rows": 2}),
        help_text="Optional. Paste lines that hold `towpath-audit-head`, old ones as well as new.",
    )


@require_GET
def register_page(request: HttpRequest, register: Register) -> HttpResponseBase:
    actor, query, format = actor_of(request), request.GET, request.GET.get("download")
    with refusals_as_messages(request):
        if format in Format.values:
            return exporting.of_register(actor=actor, register=register, query=query, format=format)
        if format == "evidence":
            return exporting.as_evidence(actor=actor, query=query)
    context = listing(request, register.filterset, register.events(actor))
    context |= {
        "register": register,
        "entries": register.entries(actor, context["page"].rows),
        "periods": list(_periods()),
        "actions": recorded_actions() if register is EVENTS else [],
    }
    return _render(request, register.template, context)


@require_GET
def roles_page(request: HttpRequest) -> HttpResponseBase:
    actor, form = actor_of(request), roles.RolesForm(request.GET)
    access.require_whole(actor)
    if not form.is_valid():
        return _render(request, "audit/roles.html", {"filters": form})
    if (format := request.GET.get("download", "")) in Format.values:
        return exporting.of_roles(actor=actor, query=request.GET, format=format)
    context = {"filters": form, "held": roles.held(actor, **form.cleaned_data)}
    return _render(request, "audit/roles.html", context)


def integrity(request: HttpRequest) -> HttpResponse:
    actor, form = actor_of(request), CheckForm(posted(request))
    access.require_whole(actor)
    if form.is_valid():
        with refusals_on(form):
            checking.start(actor=actor, **form.cleaned_data)
            return redirect("integrity")
    context = {
        "form": form,
        "head": chain.head(),
        "checks": list(Check.objects.order_by("-pk")[:_CHECKS_SHOWN]),
        "outlets": publishing.configured(),
    }
    return _render(request, "audit/integrity.html", context)


def _render(request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    shared = {"whole_refusal": access.refusal_of_whole(actor_of(request)), "now": timezone.now()}
    return render(request, template, context | shared)


def _periods() -> Iterator[tuple[str, str, str | None]]:
    """As fixed times, so that a link means the same next month."""
    today = timezone.now().date()
    month = today.replace(day=1)
    last_month = (month - timedelta(days=1)).replace(day=1)
    yield "Today", f"{today}T00:00", None
    yield "This month", f"{month}T00:00", None
    yield "Last month", f"{last_month}T00:00", f"{month}T00:00"
    yield "This year", f"{month.replace(month=1)}T00:00", None
