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
    reason = ProseField(help_text="Why the records that wait may go ahead.")


def skip(request: HttpRequest, name: str, **place: Any) -> HttpResponse:
    context, form = heading(request, name), SkipForm(posted(request))
    consumer = context["consumer"]
    if form.is_valid():
        with refusals_on(form):
            services.skip(actor=actor_of(request), consumer=consumer, **place, **form.cleaned_data)
            return redirect(consumer)
    trouble = services.trouble_at(consumer, **place)
    kind, address = trouble and trouble.problem.kind, (place["topic"], place["partition"])
    is_sequenced = bool(consumer.definition.ordering.sequence_field)
    context |= place | {
        "form": form,
        "trouble": trouble,
        "what": "gap" if kind == "gap" else "record",
        "is_sequenced": is_sequenced,
        "may_be_gap": is_sequenced and kind in ("gap", "stopped"),
        "is_paused": any(pause.covers(*address) for pause in consumer.pauses.all()),
        "refusal": services.obstacle(consumer, **place) or context["operate_refusal"],
    }
    return render(request, "consumers/skip_form.html", context)
