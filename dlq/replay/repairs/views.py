from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from controlplane.accounts.authentication import actor_of
from controlplane.forms import refusals_on
from controlplane.pages import posted, refusals_as_messages
from dlq.models import DeadLetter
from dlq.privacy.values import MASK
from dlq.replay.repairs import services


class RepairForm(forms.Form):
    payload = forms.CharField(
        max_length=services.MAX_TEXT,
        widget=forms.Textarea({"rows": 20, "spellcheck": "false", "autocomplete": "off"}),
        help_text=f"What you leave as `{MASK}` keeps its real value.",
    )


def repair(request: HttpRequest, pk: int) -> HttpResponse:
    actor, letter = actor_of(request), get_object_or_404(DeadLetter, pk=pk)
    editable = services.editable(actor, letter)
    form = RepairForm(posted(request), initial={"payload": editable})
    if editable == "":
        form.fields["payload"].help_text = "Paste the revealed payload, corrected. All is sent."
    if form.is_valid():
        with refusals_on(form):
            services.save(actor=actor, letter=letter, **form.cleaned_data)
            messages.success(request, "Saved. Nothing is sent until a replay of it is approved.")
            return redirect("repair", pk)
    context = {
        "letter": letter,
        "cluster": letter.consumer.cluster,
        "form": form,
        "refusal": services.refusal(actor, letter),
        "removal_refusal": services.removal_refusal(actor, letter),
        "diffs": services.of_letter(actor, letter),
    }
    return render(request, "dlq/replay/repair.html", context)


@require_POST
def remove(request: HttpRequest, pk: int) -> HttpResponse:
    letter = get_object_or_404(DeadLetter, pk=pk)
    with refusals_as_messages(request):
        services.remove(actor=actor_of(request), letter=letter)
    return redirect(letter)
