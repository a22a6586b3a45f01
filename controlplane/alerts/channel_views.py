from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from controlplane.accounts.authentication import actor_of
from controlplane.accounts.models import Team
from controlplane.accounts.policy import Permission, refusal_everywhere, teams_where
from controlplane.alerts import channels
from controlplane.alerts.destinations import SERVICES
from controlplane.alerts.filters import CHANNELS
from controlplane.alerts.models import Channel
from controlplane.forms import refusals_on
from controlplane.pages import posted, refusals_as_messages


class SecretInput(forms.TextInput):
    """Never filled in again. As a password input, browsers would save it as the person's login."""

    def format_value(self, value: object) -> None:
        return None


class ChannelForm(forms.Form):
    team = forms.ModelChoiceField(
        Team.objects.all(),
        to_field_name="name",
        required=False,
        label="For",
        empty_label="Only me",
        help_text="A channel of your own hears of the pauses that you own.",
    )
    name = forms.CharField(max_length=100)
    url = forms.CharField(
        label="Address",
        max_length=channels.LONGEST_URL,
        widget=SecretInput({"autocomplete": "off", "spellcheck": "false"}),
        help_text="It is stored encrypted, and never shown again.",
    )
    allow_private = forms.BooleanField(
        label="Allow a private address", required=False, help_text="Only an admin can."
    )


def channel_list(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    own = next(iter(teams_where(actor, Permission.MANAGE_CHANNELS)), None)
    form = ChannelForm(posted(request), initial={"team": request.GET.get("team", own)})
    if form.is_valid():
        with refusals_on(form):
            channel = channels.add_channel(actor=actor, **form.cleaned_data)
            messages.success(request, f"Added {channel}. Send a test to see that it works.")
            return redirect("channels")
    rows = CHANNELS.order_by("team__name", "person__username", "name")
    context = {
        "channels": [(channel, channels.refusal(actor, channel)) for channel in rows],
        "unheard": Team.objects.filter(channels=None, consumers__isnull=False).distinct(),
        "services": SERVICES,
        "has_heartbeat": bool(settings.TOWPATH_HEARTBEAT_URL),
        "form": form,
        "refusal": refusal_everywhere(actor, Permission.ANSWER_ALERTS),
    }
    return render(request, "alerts/channels.html", context)


@require_POST
def send_test(request: HttpRequest, pk: int) -> HttpResponse:
    channel = get_object_or_404(Channel, pk=pk)
    with refusals_as_messages(request):
        channels.send_test(actor=actor_of(request), channel=channel)
        messages.success(request, f"A test is on its way to {channel}.")
    return redirect("channels")


def remove(request: HttpRequest, pk: int) -> HttpResponse:
    actor, channel = actor_of(request), get_object_or_404(Channel, pk=pk)
    form = forms.Form(posted(request))
    if form.is_valid():
        with refusals_on(form):
            channels.remove_channel(actor=actor, channel=channel)
            return redirect("channels")
    context = {
        "form": form,
        "title": f"Remove {channel}",
        "lead": "Its address is forgotten, and notifications that still wait for it are dropped.",
        "submit": "Remove channel",
        "refusal": channels.refusal(actor, channel),
    }
    return render(request, "form_page.html", context)
