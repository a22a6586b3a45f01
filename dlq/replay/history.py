"""A record's way through replays. Each time that it fails again, it is a new dead letter."""

from django.db.models import Q

from dlq.models import DeadLetter, ReplayItem

_MOST = 50


def items_of(letter: DeadLetter) -> list[ReplayItem]:
    """Its own, and those of the dead letters that it came from or became. The newest first."""
    rows = ReplayItem.objects.select_related("replay__approval__requested_by").order_by("-pk")
    items: list[ReplayItem] = []
    seen: set[int] = set()
    ids = {letter.pk}
    while ids != seen and len(items) < _MOST:
        seen = ids
        items = list(rows.filter(Q(dead_letter__in=ids) | Q(failed_as__in=ids))[:_MOST])
        ids = seen | {pk for i in items for pk in (i.dead_letter_id, i.failed_as_id) if pk}
    return items
