from typing import Any
from urllib.parse import urlencode

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from controlplane.accounts.authentication import actor_of
from controlplane.accounts.models import User
from controlplane.accounts.policy import Permission
from dlq import access, originals
from dlq.actions.notes import history_of
from dlq.desk import Deed, Desk, deeds
from dlq.filters import DEAD_LETTERS
from dlq.formats.catalog import FORMATS, UNKNOWN
from dlq.lists import rows_of
from dlq.models import DeadLetter, FailureGroup
from dlq.privacy import revealing, search
from dlq.privacy.content import content_of
from dlq.replay import history
from dlq.replay.repairs import services as repairs

State = DeadLetter.State

_RELATED_SHOWN = 5
_ONLY_IF_OPEN = ("Replay", "Discard")


def dead_letters(request: HttpRequest) -> HttpResponse:
    desk = Desk(request)
    named = desk.filters.given.get("group")
    if named and (group := FailureGroup.objects.filter(pk=named).first()):
        return redirect(Desk(request, group).url())
    context = {"desk": desk, "cluster": desk.consumer and desk.consumer.cluster}
    return render(request, "dlq/list.html", context | rows_of(desk))


def dead_letter(request: HttpRequest, pk: int) -> HttpResponse:
    """A page of its own, or for the drawer the same without the frame."""
    actor, letter = actor_of(request), get_object_or_404(DEAD_LETTERS.defer(None), pk=pk)
    context = {
        "letter": letter,
        "cluster": letter.consumer.cluster,
        "content": content_of(actor, letter),
        "hidden": access.refusal(actor, Permission.READ_PAYLOADS, letter.consumer),
        "source": originals.explain_source(letter),
        "deeds": _deeds(actor, letter),
        "format": FORMATS.get(letter.format, UNKNOWN),
        "entries": history_of(actor, letter),
        "same_key": _newest(search.with_same_key(actor, letter)),
        **_replays(letter),
    }
    part = "#drawer" if "HX-Request" in request.headers else ""
    return render(request, f"dlq/detail.html{part}", context)


def _deeds(actor: User, letter: DeadLetter) -> list[Deed]:
    query = urlencode({"group": letter.group_id or "", "ticked": 1, "pick": letter.pk})
    obstacles: dict[str, str | None] = {}
    if letter.state == State.OPEN:
        obstacles["Replay"] = originals.unfit(letter)
    else:
        obstacles |= dict.fromkeys(_ONLY_IF_OPEN, "It is not open.")
    if letter.purged_at:
        obstacles |= dict.fromkeys((*_ONLY_IF_OPEN, "Restore", "Note"), "It has been purged.")
    acting = [
        deed._replace(url=f"{deed.url}?{query}", refusal=deed.refusal or obstacles.get(deed.label))
        for deed in deeds(actor, letter.consumer, letter.state)
    ]
    is_repaired = hasattr(letter, "repair")
    if is_repaired or letter.consumer.definition.replay.allow_repair:
        # A repair that no longer applies can still be seen and removed.
        label, url = (
            "See the repair" if is_repaired else "Repair",
            reverse("repair", args=[letter.pk]),
        )
        acting.append(
            Deed(label, url, "p", None if is_repaired else repairs.refusal(actor, letter))
        )
    refusal = revealing.refusal(actor, letter)
    return [
        *acting,
        Deed("Reveal", reverse("dead-letter-reveal", args=[letter.pk]), "v", refusal),
        Deed("Download", reverse("dead-letter-download", args=[letter.pk]), "s", refusal),
    ]


def _replays(letter: DeadLetter) -> dict[str, Any]:
    others: list[DeadLetter] = []
    if letter.origin_offset is not None:
        place = ("consumer_id", "origin_topic", "origin_partition", "origin_offset")
        same = DeadLetter.objects.filter(**{column: getattr(letter, column) for column in place})
        others = _newest(same.exclude(pk=letter.pk))
    return {"same_origin": others, "items": history.items_of(letter)}


def _newest(letters: QuerySet[DeadLetter]) -> list[DeadLetter]:
    shown = letters.select_related("consumer").only(
        *("state", "error_class", "event_type", "failed_at"),
        *("masks_version", "consumer__masks_version"),
    )
    return list(shown.order_by("-pk")[:_RELATED_SHOWN])
