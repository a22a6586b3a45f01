from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from consumers.pauses import scope, services
from consumers.pauses.effect import effect_of
from consumers.pauses.filters import PAUSES, PauseFilter
from consumers.pauses.forms import ExtensionForm, PauseForm
from consumers.registry.models import Consumer
from consumers.views import heading
from controlplane.accounts.authentication import actor_of
from controlplane.forms import refusals_on
from controlplane.pages import posted, refusals_as_messages
from controlplane.paging import listing

_USUAL_MINUTES = 30


def pause(request: HttpRequest, name: str) -> HttpResponse:
    """While the form is being filled in, htmx posts it for the preview alone."""
    actor, context = actor_of(request), heading(request, name)
    consumer = context["consumer"]
    initial: dict[str, Any] = {
        field: request.GET.get(field, "") for field in ("topic", "partitions")
    }
    initial |= {"owner": actor.pk, "deadline": _minutes(consumer, 0)}
    form = PauseForm(consumer, posted(request), initial=initial)
    if "HX-Request" not in request.headers and form.is_valid():
        with refusals_on(form):
            services.pause(actor=actor, consumer=consumer, **form.cleaned_data)
            return redirect(consumer)
    context |= _preview(consumer, PauseForm(consumer, posted(request) or initial))
    return _page(request, context | {"form": form, "refusal": context["pause_refusal"]})


def extend(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(PAUSES, pk=pk)
    consumer, context = found.consumer, heading(request, found.consumer.name)
    left = max(0, (found.deadline - timezone.now()).total_seconds())
    initial = {"owner": found.owner_id, "deadline": _minutes(consumer, left)}
    form = ExtensionForm(posted(request), initial=initial)
    if "HX-Request" not in request.headers and form.is_valid():
        with refusals_on(form):
            services.extend(actor=actor_of(request), pause=found, **form.cleaned_data)
            return redirect(consumer)
    terms = ExtensionForm(posted(request) or initial)
    context |= _preview(consumer, terms, topic=found.topic, partitions=found.partitions)
    refusal = "It has ended." if found.end(timezone.now()) else context["operate_refusal"]
    return _page(request, context | {"form": form, "pause": found, "refusal": refusal})


@require_POST
def resume(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(PAUSES, pk=pk)
    with refusals_as_messages(request):
        services.resume(actor=actor_of(request), pause=found)
    return redirect(found.consumer)


def pauses(request: HttpRequest) -> HttpResponse:
    context = listing(request, PauseFilter, PAUSES)
    context["rows"] = [(row, effect_of(row)) for row in context["page"].rows]
    return render(request, "consumers/pauses.html", context)


def _page(request: HttpRequest, context: dict[str, Any]) -> HttpResponse:
    part = "#preview" if "HX-Request" in request.headers else ""
    return render(request, f"consumers/pause_form.html{part}", context)


def _minutes(consumer: Consumer, seconds_left: float) -> int:
    return min(int(seconds_left / 60) + _USUAL_MINUTES, consumer.definition.max_pause_minutes)


def _preview(consumer: Consumer, form: forms.Form, **fixed: Any) -> dict[str, Any]:
    """From the scope and the deadline, whatever else the form still lacks."""
    names = [name for name in ("topic", "partitions", "deadline") if name in form.fields]
    hints = [str(error) for name in names for error in form.errors.get(name, ())]
    if hints:
        return {"hints": hints}
    try:
        terms = {name: form.cleaned_data[name] for name in names}
        draft = services.draft(consumer=consumer, **terms, **fixed)
    except ValidationError as error:
        return {"hints": error.messages}
    return {"preview": scope.preview(draft, timezone.now())}
