"""Template filters for showing a review."""

from django import template

from consumers.registry.editor.layout import LABELS, control_of
from towpath.review import Item, Review, Status

register = template.Library()


@register.filter
def by_status(review: Review) -> list[tuple[Status, tuple[Item, ...]]]:
    return [(status, items) for status in Status if (items := review.having(status))]


@register.filter
def label(path: str) -> str:
    """What the form calls a setting."""
    return LABELS.get(control_of(path), "")


register.filter("control", control_of)
