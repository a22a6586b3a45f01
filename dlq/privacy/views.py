from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.http import content_disposition_header

from controlplane.accounts.authentication import actor_of
from controlplane.forms import ProseField, refusals_on
from controlplane.pages import posted
from dlq.models import DeadLetter
from dlq.privacy import revealing


class RevealForm(forms.Form):
    reason = ProseField(help_text="It goes in the history, so quote nothing private.")


class DownloadForm(RevealForm):
    part = forms.ChoiceField(choices=list(revealing.PARTS.items()), required=False)


def reveal(request: HttpRequest, pk: int) -> HttpResponse:
    """Asks for the reason, and answers the POST itself: no address shows it a second time."""
    actor, letter = actor_of(request), get_object_or_404(DeadLetter, pk=pk)
    form = RevealForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            content = revealing.reveal(actor=actor, letter=letter, **form.cleaned_data)
            context = {"letter": letter, "content": content, "cluster": letter.consumer.cluster}
            return render(request, "dlq/revealed.html", context)
    return _ask(request, letter, form, "Reveal", "Shows it once, with no masks.")


def download(request: HttpRequest, pk: int) -> HttpResponse:
    actor, letter = actor_of(request), get_object_or_404(DeadLetter, pk=pk)
    form = DownloadForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            reason, part = form.cleaned_data["reason"], form.cleaned_data["part"] or "value"
            return attachment(
                revealing.download(actor=actor, letter=letter, reason=reason, part=part)
            )
    return _ask(request, letter, form, "Download", "The file is whole, with no masks.")


def attachment(file: revealing.Download) -> HttpResponse:
    headers = {
        "Content-Disposition": content_disposition_header(True, file.name),
        "X-Content-Type-Options": "nosniff",
        "Content-Security-Policy": "sandbox; default-src 'none'",
    }
    return HttpResponse(file.data, content_type="application/octet-stream", headers=headers)


def _ask(
    request: HttpRequest, letter: DeadLetter, form: forms.Form, verb: str, lead: str
) -> HttpResponse:
    context = {
        "cluster": letter.consumer.cluster,
        "form": form,
        "title": f"{verb} {letter}",
        "lead": f"{lead} The history records who asked, and why.",
        "submit": verb,
        "refusal": revealing.refusal(actor_of(request), letter),
    }
    return render(request, "form_page.html", context)
