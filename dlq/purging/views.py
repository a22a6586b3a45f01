from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from consumers.models import Consumer
from controlplane.accounts.authentication import actor_of
from controlplane.accounts.policy import Permission
from controlplane.forms import ProseField, refusals_on
from controlplane.pages import posted
from dlq import access
from dlq.purging import by_key
from dlq.purging.timer import kept_days


class KeyForm(forms.Form):
    key = forms.CharField(
        max_length=10_000,
        widget=forms.TextInput({"autocomplete": "off", "autofocus": True}),
        help_text="The whole Kafka key, in its own letter case. It is not recorded.",
    )
    encoding = forms.ChoiceField(choices=by_key.ENCODINGS, label="Written as")
    reason = ProseField(help_text="Such as the number of the erasure request. It is audited.")


class ConfirmationForm(forms.Form):
    """What the scope showed. It comes back beside the key, in the request's body."""

    total = forms.IntegerField()
    open = forms.IntegerField(required=False)


def purge_key(request: HttpRequest, name: str) -> HttpResponse:
    actor, consumer = actor_of(request), get_object_or_404(Consumer, name=name)
    form, agreed, found = KeyForm(posted(request)), ConfirmationForm(posted(request)), None
    if form.is_valid():
        with refusals_on(form):
            key = by_key.read_key(form.cleaned_data["key"], form.cleaned_data["encoding"])
            asked: dict[str, Any] = {"actor": actor, "consumer": consumer, "key": key}
            asked["reason"] = form.cleaned_data["reason"]
            if agreed.is_valid():
                total, open = agreed.cleaned_data["total"], agreed.cleaned_data["open"] or 0
                with refusals_on(form):
                    return redirect(by_key.purge(**asked, total=total, open=open))
            found = by_key.look_up(**asked)
    context = {
        "consumer": consumer,
        "cluster": consumer.cluster,
        "form": form,
        "found": found,
        "kept_days": kept_days(consumer),
        "refusal": access.refusal(actor, Permission.PURGE, consumer),
    }
    return render(request, "dlq/actions/purge.html", context)
