from django import template

from dlq.replay.models import ReplayItem

register = template.Library()

_LABELS = dict(ReplayItem.Outcome.choices)


@register.filter
def fate(name: str) -> str:
    """An item's, as it reads in the middle of a sentence."""
    label = str(_LABELS.get(name, name.replace("-", " ")))
    return label[0].lower() + label[1:]
