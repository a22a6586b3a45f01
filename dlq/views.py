from collections.abc import Iterable

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from controlplane.accounts.authentication import actor_of
from controlplane.accounts.models import User
from controlplane.accounts.policy import Permission, refusal_everywhere
from controlplane.paging import listing
from dlq import access
from dlq.content import Content, content_of, glances_of
from dlq.display import MAX_SHOWN_BYTES, show, show_payload
from dlq.filters import DEAD_LETTERS, DeadLetterFilter
from dlq.models import DeadLetter
from dlq.records import Glance
from dlq.replay import plans

_MAX_HEADERS = 200


def with_glances(
    actor: User, letters: Iterable[DeadLetter]
) -> list[tuple[DeadLetter, Glance | None]]:
    """The rows of `dlq/letters.html`. Templates take private parts only from what a view hands
    them, never from the dead letter."""
    rows = list(letters)
    glances = glances_of(actor, rows)
    return [(row, glances.get(row)) for row in rows]


def dead_letters(request: HttpRequest) -> HttpResponse:
    actor, context = actor_of(request), listing(request, DeadLetterFilter, DEAD_LETTERS)
    context["rows"] = with_glances(actor, context["page"].rows)
    context["refusal"] = refusal_everywhere(actor, Permission.OPERATE)
    return render(request, "dlq/list.html", context)


def dead_letter(request: HttpRequest, pk: int) -> HttpResponse:
    actor, letter = actor_of(request), get_object_or_404(DEAD_LETTERS, pk=pk)
    hidden = access.refusal(actor, Permission.READ_PAYLOADS, letter.consumer)
    context = {
        "letter": letter,
        "cluster": letter.consumer.cluster,
        "items": letter.replay_items.select_related("replay").order_by("-pk"),
        "hidden": hidden,
        "is_pointer": letter.failure.stamp.not_copied == "all",
        "content": (content := content_of(actor, letter)) and shown_content(content),
        "replay_refusal": _unfit(letter) or plans.refusal(actor, letter.consumer),
    }
    return render(request, "dlq/detail.html", context)


def shown_content(content: Content) -> dict[str, object]:
    headers = content.own_headers
    return {
        "message": (content.error_message or "")[:MAX_SHOWN_BYTES],
        "traceback": (content.traceback or "")[:MAX_SHOWN_BYTES],
        "event_id": (content.event_id or "")[:1000],
        "key": show(content.key, limit=1000),
        "payload": show_payload(content.value),
        "headers": [(name, show(value, limit=2000)) for name, value in headers[:_MAX_HEADERS]],
        "masks": content.masks,
        "is_withheld": content.is_withheld,
        "more_headers": max(0, len(headers) - _MAX_HEADERS),
    }


def _unfit(letter: DeadLetter) -> str | None:
    if letter.state != DeadLetter.State.OPEN:
        return "Only an open dead letter can be replayed."
    return None if letter.is_whole else "This is not the whole record, so it cannot be replayed."
