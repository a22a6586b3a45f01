from itertools import accumulate
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import Count
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from consumers.models import Consumer
from controlplane.accounts.authentication import actor_of
from controlplane.accounts.models import User
from controlplane.approvals.views import decision_panel
from controlplane.errors import Conflict
from controlplane.forms import cleaned, refusals_on
from controlplane.pages import posted
from controlplane.paging import listing
from dlq.actions.forms import ShownForm
from dlq.filters import DEAD_LETTERS, REPLAYS, ReplayFilter, ReplayItemFilter, chosen
from dlq.lists import with_glances
from dlq.models import DeadLetter, Replay
from dlq.replay import plans, repeats, running, targets
from dlq.replay.drafts import Draft, Letters
from dlq.replay.forms import ReasonForm, ReplayForm
from dlq.replay.outcomes import tallies
from dlq.replay.preview import Preview
from dlq.replay.repairs import services as repairs

_ITEMS_SHOWN = 25
_DEEDS = {
    "pause": (running.pause, "Records that were sent are still followed to their outcome."),
    "resume": (running.resume, "After a halt, a new canary must succeed before the rest is sent."),
    "cancel": (running.cancel, "Dead letters that were not sent become open again."),
}


class _Position(forms.Form):
    start = forms.IntegerField(required=False, min_value=0, max_value=2**31 - 1)


def ask(request: HttpRequest) -> HttpResponse:
    """Previews the dead letters that the list's filters or ticks choose, and asks for them."""
    actor, query = actor_of(request), request.GET.copy()
    target = query.pop("target", [""])[-1]
    try:
        letters = chosen(actor, query)
        owners = _owners(letters)
        if len(owners) != 1:
            if request.POST and (repeated := repeats.earlier(actor, _as_sent(request))):
                return redirect(repeated)
            return render(request, "dlq/replay/choose.html", {"owners": owners})
        return _ask_for(request, Consumer.objects.get(name=owners[0][0]), letters, target)
    except ValidationError as error:
        problems = error.messages
    except Conflict as error:
        problems = [str(error)]
    return render(request, "dlq/replay/choose.html", {"problems": problems})


def replays(request: HttpRequest) -> HttpResponse:
    context = listing(request, ReplayFilter, REPLAYS)
    found = tallies(context["page"].rows)
    context["rows"] = [(row, found[row.pk].items()) for row in context["page"].rows]
    return render(request, "dlq/replay/list.html", context)


def replay(request: HttpRequest, pk: int) -> HttpResponse:
    actor, found = actor_of(request), get_object_or_404(REPLAYS, pk=pk)
    progress = running.progress(found)
    context = {
        "replay": found,
        "consumer": found.consumer,
        "cluster": found.consumer.cluster,
        "preview": Preview.of(found),
        "progress": progress,
        "spans": _spans(progress.tallies),
        "deeds": [
            (deed, reverse("steer-replay", args=[pk, deed]), running.refusal(actor, found, deed))
            for deed in _DEEDS
            if running.applies(found, deed)
        ],
        **_items(request, actor, found),
        **decision_panel(actor, found.approval),
    }
    if "HX-Request" not in request.headers:  # Repairs never change, so a refresh leaves them.
        context["diffs"] = repairs.of_replay(actor, found)
    return render(request, "dlq/replay/detail.html", context)


def steer(request: HttpRequest, pk: int, deed: str) -> HttpResponse:
    if deed not in _DEEDS:
        raise Http404
    actor, found = actor_of(request), get_object_or_404(REPLAYS, pk=pk)
    form, (service, lead) = ReasonForm(posted(request)), _DEEDS[deed]
    form.fields["reason"].widget.attrs["autofocus"] = True
    if form.is_valid():
        with refusals_on(form):
            return redirect(service(actor=actor, replay=found, **form.cleaned_data))
    context = {
        "title": f"{deed.capitalize()} {found}",
        "lead": lead,
        "cluster": found.consumer.cluster,
        "form": form,
        "submit": f"{deed.capitalize()} the replay",
        "refusal": running.refusal(actor, found, deed),
    }
    return render(request, "form_page.html", context)


def _owners(letters: Letters) -> list[tuple[str, int]]:
    """Of those that are open. If none is, the preview can still say why."""
    counted = letters.values_list("consumer__name").annotate(Count("pk")).order_by()
    return sorted(counted.filter(state=DeadLetter.State.OPEN) or counted)


def _ask_for(
    request: HttpRequest, consumer: Consumer, letters: Letters, target: str
) -> HttpResponse:
    actor, form = actor_of(request), ReplayForm(posted(request))
    if "preview" in request.POST:
        form.fields["reason"].required = False
    if form.is_valid() and "preview" not in request.POST:
        with refusals_on(form):
            terms = form.cleaned_data | cleaned(ShownForm(request.POST))
            terms |= {"consumer": consumer, "letters": letters, "target": target}
            return redirect(repeats.ask_once(actor=actor, request=_as_sent(request), **terms)[0])
    draft = plans.draft_for(consumer, letters, target)
    given = getattr(form, "cleaned_data", {})
    rate, canary = given.get("rate", plans.DEFAULT_RATE), given.get("canary", plans.DEFAULT_CANARY)
    context = {
        "form": form,
        "preview": Preview(consumer, draft.target, draft.facts, rate, canary),
        "refusal": plans.refusal(actor, consumer) or draft.obstacle,
        "is_named": bool(target),
    }
    return render(request, "dlq/replay/ask.html", context | _shown(actor, draft))


def _as_sent(request: HttpRequest) -> object:
    typed = {name: request.POST.get(name) for name in ReplayForm.base_fields}
    return [dict(request.GET.lists()), typed, request.POST.get("up_to")]


def _shown(actor: User, draft: Draft) -> dict[str, Any]:
    return {
        "draft": draft,
        "consumer": draft.consumer,
        "cluster": draft.consumer.cluster,
        "choices": targets.choices(draft.consumer),
        "rows": with_glances(actor, draft.samples),
        "diffs": repairs.of_draft(actor, draft),
    }


def _spans(counts: dict[str, int]) -> list[tuple[str, int, int]]:
    """Where each fate starts on the bar, and how wide it is."""
    sent = {fate: number for fate, number in counts.items() if fate != "not-sent"}
    return list(zip(sent, accumulate(sent.values(), initial=0), sent.values(), strict=False))


def _items(request: HttpRequest, actor: User, replay: Replay) -> dict[str, Any]:
    """In the order in which they are sent. The number is the key that it pages by."""
    position = _Position(request.GET)
    start = (position.cleaned_data["start"] or 0) if position.is_valid() else 0
    filters = ReplayItemFilter(request.GET, replay.items.filter(number__gte=start))
    matching = filters.qs if filters.is_valid() else replay.items.none()
    found = list(matching.order_by("number")[: _ITEMS_SHOWN + 1])
    items = found[:_ITEMS_SHOWN]
    letters = DEAD_LETTERS.in_bulk([item.dead_letter_id for item in items])
    rows = with_glances(actor, (letters[item.dead_letter_id] for item in items))
    return {
        "rows": [(item, *row) for item, row in zip(items, rows, strict=True)],
        "start": start,
        "next": found[-1].number if len(found) > _ITEMS_SHOWN else None,
    }
