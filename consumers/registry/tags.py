"""Template filters for showing a review."""

from django import template

from consumers.registry.editor.layout import LABELS, control_of
from towpath.review import Item, Review, Status

register = template.Library()


@register.filter
def by_status(review: Review) -> list[tuple[Status, tuple[Item, ...]]]:
    return [(status, items) for status in Status if (items := review.having(status))]


@register.filter
def field_to_edit(item: Item) -> tuple[str, str] | None:
    """Its path and label. An item that waits for a fact names that setting in its fix."""
    named = item.fix.split("`")[1::2] if item.status is Status.WAITING else []
    paths = map(control_of, [*named, item.field])
    return next(((path, LABELS[path]) for path in paths if path in LABELS), None)


register.filter("control", control_of)
