from datetime import timedelta

from django import forms
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone

from consumers.views import heading
from consumers.waivers import services
from controlplane.accounts.authentication import actor_of
from controlplane.forms import MomentField, MomentInput, ProseField, refusals_on
from controlplane.pages import posted


class WaiverForm(forms.Form):
    reason = ProseField(help_text="Why the risk is acceptable for now, and what will end it.")
    until = MomentField(
        label="Expires (UTC)",
        widget=MomentInput(format="%Y-%m-%dT%H:%M"),
        initial=lambda: timezone.now() + timedelta(days=14),
        help_text=f"Within {services.MAX_DAYS} days. After that the item blocks again.",
    )


def waive(request: HttpRequest, name: str, number: int, rule: str) -> HttpResponse:
    context = heading(request, name)
    revision = get_object_or_404(context["consumer"].revisions, number=number)
    item = next((i for i in revision.review.items if i.rule == rule and i.waivable), None)
    if item is None:
        raise Http404
    form = WaiverForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            waiver = services.waive(
                actor=actor_of(request), revision=revision, rule=rule, **form.cleaned_data
            )
            return redirect(waiver.revision)
    refusal = context["define_refusal"] or services.obstacle(revision)
    context |= {"form": form, "revision": revision, "item": item, "refusal": refusal}
    return render(request, "consumers/waiver_form.html", context)
