from datetime import datetime, timedelta

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from consumers.pauses import services
from consumers.pauses.effect import effect_of
from consumers.pauses.filters import PAUSES, PauseFilter
from consumers.views import heading
from controlplane.accounts.authentication import actor_of
from controlplane.accounts.models import User
from controlplane.forms import ProseField, refusals_on
from controlplane.pages import posted, refusals_as_messages
from controlplane.paging import listing


class PauseForm(forms.Form):
    reason = ProseField(help_text="Whoever finds it paused reads this first.")
    resume_plan = ProseField(help_text="What must be true before it resumes.")
    deadline = forms.IntegerField(
        label="Deadline, in minutes from now",
        min_value=1,
        max_value=1_000_000,
        help_text="Past it, the pause holds and shows as overdue until someone resumes.",
    )
    owner = forms.ModelChoiceField(
        User.objects.filter(is_active=True, is_auditor=False).order_by("username"),
        empty_label=None,
        help_text="Who answers for resuming it.",
    )

    def clean_deadline(self) -> datetime:
        return timezone.now() + timedelta(minutes=self.cleaned_data["deadline"])


def pause(request: HttpRequest, name: str) -> HttpResponse:
    actor, context = actor_of(request), heading(request, name)
    consumer = context["consumer"]
    initial = {"owner": actor, "deadline": min(30, consumer.definition.max_pause_minutes)}
    form = PauseForm(posted(request), initial=initial)
    if form.is_valid():
        with refusals_on(form):
            services.pause(actor=actor, consumer=consumer, **form.cleaned_data)
            return redirect(consumer)
    return render(request, "consumers/pause_form.html", context | {"form": form})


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
