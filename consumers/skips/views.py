from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from consumers.skips import services
from consumers.views import heading
from controlplane.accounts.authentication import actor_of
from controlplane.forms import ProseField, refusals_on
from controlplane.pages import posted


class SkipForm(forms.Form):
    reason = ProseField(help_text="Why later records may go ahead of this one.")


def skip(request: HttpRequest, name: str, **place: Any) -> HttpResponse:
    context, form = heading(request, name), SkipForm(posted(request))
    consumer = context["consumer"]
    if form.is_valid():
        with refusals_on(form):
            services.skip(actor=actor_of(request), consumer=consumer, **place, **form.cleaned_data)
            return redirect(consumer)
    context |= place | {
        "form": form,
        "stop": services.stop_at(consumer, **place),
        "refusal": services.obstacle(consumer, **place) or context["operate_refusal"],
    }
    return render(request, "consumers/skip_form.html", context)
