"""The rows of each way to view a list of dead letters."""

from collections.abc import Iterable
from typing import Any, Literal
from urllib.parse import urlencode

from controlplane.accounts.models import User
from controlplane.paging import page_of
from dlq.desk import Desk, Link
from dlq.groups.counts import CAP
from dlq.groups.filters import FAILURE_GROUPS, OF_THE_GROUP, FailureGroupFilter
from dlq.groups.ranking import causes_of, ranked
from dlq.groups.summaries import breakdown
from dlq.models import DeadLetter
from dlq.privacy import search
from dlq.privacy.content import glances_of
from dlq.privacy.staleness import current
from dlq.records import Glance

Column = Literal["event_type", "key", "partition"]

COLUMNS: dict[str, Column] = {"event-type": "event_type", "key": "key", "partition": "partition"}
_SORTS = {"": "Most urgent", "open": "Most open", "seen": "Last seen", "new": "Newest"}


def rows_of(desk: Desk) -> dict[str, Any]:
    if desk.by == "record":
        page = page_of(desk.letters, desk.request)
        return {"page": page, "rows": with_glances(desk.actor, page.rows)}
    return _causes(desk) if desk.by == "cause" else _slices(desk)


def with_glances(
    actor: User, letters: Iterable[DeadLetter]
) -> list[tuple[DeadLetter, Glance | None]]:
    """Templates take private parts only from what a view hands them, never from the dead letter."""
    rows = list(letters)
    glances = glances_of(actor, rows)
    return [(row, glances.get(row)) for row in rows]


def _causes(desk: Desk) -> dict[str, Any]:
    filters = FailureGroupFilter(desk.criteria, FAILURE_GROUPS, actor=desk.actor)
    groups = filters.qs if desk.is_readable else FAILURE_GROUPS.none()
    sort, cursor = (desk.request.GET.get(name, "") for name in ("sort", "cursor"))
    found, onwards = ranked(groups, sort, cursor)
    narrowing = {name: value for name, value in desk.asked.items() if name not in OF_THE_GROUP}
    return {
        "rows": causes_of(desk.actor, found),
        "top": cursor and desk.url(sort=sort),
        "rest": onwards and desk.url(sort=sort, cursor=onwards),
        "narrowing": f"?{urlencode(narrowing)}" if narrowing else "",
        "sorts": [Link(label, desk.url(sort=key), key == sort) for key, label in _SORTS.items()],
    }


def slices_of(
    actor: User, letters: search.Letters, column: Column
) -> tuple[list[dict[str, Any]], bool]:
    """Each with the filter that lists it; and whether only the newest were counted."""
    if column == "key":
        letters = search.with_unmasked_keys(actor, letters)
    elif column == "event_type":
        letters = current(letters)
    found = breakdown(letters, column)
    examples = [each.letter for each in found.slices]
    glances = glances_of(actor, examples) if column == "key" else {}
    slices = [
        _common(letter, glances.get(letter), column) | {"count": number, "newest": letter}
        for letter, number in found.slices
    ]
    return slices, found.is_sample


def _common(letter: DeadLetter, glance: Glance | None, column: Column) -> dict[str, Any]:
    if column == "event_type" and letter.event_type:
        return {"value": letter.event_type, "filter": {"event_type": letter.event_type}}
    if column == "key" and glance and letter.key_hash is not None:
        return {"value": glance.key, "filter": {"same_key_as": letter.pk}}
    if column == "partition" and letter.origin_topic and letter.origin_partition is not None:
        place = {"origin_topic": letter.origin_topic, "origin_partition": letter.origin_partition}
        return {"value": f"{letter.origin_topic}/{letter.origin_partition}", "filter": place}
    return {"value": None, "filter": None}


def _slices(desk: Desk) -> dict[str, Any]:
    slices, is_sample = slices_of(desk.actor, desk.letters, COLUMNS[desk.by])
    rows = [s | {"url": s["filter"] and desk.url(by="record", **s["filter"])} for s in slices]
    return {"rows": rows, "sample": is_sample and CAP}
