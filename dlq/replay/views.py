from typing import Any

from django import forms
from django.db.models import Count, Max, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from consumers.models import Consumer
from controlplane.accounts.authentication import actor_of
from controlplane.approvals.views import decision_panel
from controlplane.forms import ProseField, refusals_on
from controlplane.pages import posted, refusals_as_messages
from controlplane.paging import listing, page_of
from dlq.filters import DEAD_LETTERS, REPLAYS, ReplayFilter, chosen
from dlq.lists import with_glances
from dlq.models import DeadLetter
from dlq.replay import plans
from dlq.replay.outcomes import tallies


class ReplayForm(forms.Form):
    reason = ProseField(help_text="What was wrong, and why it will work now.")
    # These two hold the request to what its preview showed.
    expected = forms.IntegerField(widget=forms.HiddenInput)
    up_to = forms.IntegerField(widget=forms.HiddenInput)


def ask(request: HttpRequest) -> HttpResponse:
    """Previews the dead letters that the list's filters or ticks choose, and asks for them."""
    actor, letters = actor_of(request), DeadLetter.objects.none()
    with refusals_as_messages(request):
        letters = plans.replayable(chosen(actor, request.GET))
    scope = letters.aggregate(expected=Count("pk"), up_to=Max("pk"))
    owners = list(letters.values_list("consumer__name").annotate(Count("pk")).order_by())
    if len(owners) != 1:
        return render(request, "dlq/choose_consumer.html", {"owners": sorted(owners)})

    consumer = Consumer.objects.get(name=owners[0][0])
    form = ReplayForm(posted(request), initial=scope)
    if form.is_valid():
        with refusals_on(form):
            letters = letters.filter(pk__lte=form.cleaned_data.pop("up_to"))
            return redirect(
                plans.ask(actor=actor, consumer=consumer, letters=letters, **form.cleaned_data)
            )
    context = _scope(consumer, letters) | {
        "form": form,
        "total": scope["expected"],
        "rows": with_glances(actor, letters.order_by("-pk")[:10]),
        "refusal": plans.refusal(actor, consumer),
    }
    return render(request, "dlq/ask.html", context)


def replays(request: HttpRequest) -> HttpResponse:
    context = listing(request, ReplayFilter, REPLAYS)
    found = tallies(context["page"].rows)
    context["rows"] = [(row, found[row.pk].items()) for row in context["page"].rows]
    return render(request, "dlq/replays.html", context)


def replay(request: HttpRequest, pk: int) -> HttpResponse:
    actor, found = actor_of(request), get_object_or_404(REPLAYS, pk=pk)
    page = page_of(found.items.all(), request)
    letters = DEAD_LETTERS.in_bulk([item.dead_letter_id for item in page.rows])
    rows = with_glances(actor, (letters[item.dead_letter_id] for item in page.rows))
    context = _scope(found.consumer, plans.letters_of(found)) | {
        "replay": found,
        "tally": tallies([found])[found.pk].items(),
        "page": page,
        "rows": [(*row, item.fate) for row, item in zip(rows, page.rows, strict=True)],
    }
    return render(request, "dlq/replay.html", context | decision_panel(actor, found.approval))


def _scope(consumer: Consumer, letters: QuerySet[DeadLetter]) -> dict[str, Any]:
    causes = letters.values_list("error_class").annotate(n=Count("pk")).order_by("-n")[:8]
    return {"consumer": consumer, "cluster": consumer.cluster, "causes": causes}
