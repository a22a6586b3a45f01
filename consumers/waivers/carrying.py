"""Which waivers a new revision inherits."""

from consumers.registry.models import Consumer
from consumers.waivers.models import Waiver
from towpath.changes import changes_between
from towpath.definition import Definition
from towpath.review import review
from towpath.review.rule import ASSUMED

_STAKES = {"mode", "topics", "effect", "lossTolerable", "idempotency.strategy"}
"""These change what a flaw costs, even where its evidence reads the same."""


def carried_into(consumer: Consumer, definition: Definition) -> dict[str, Waiver]:
    """Only those that have not expired, and still excuse exactly what they were asked for."""
    carried = {}
    items = {item.rule: item for item in review(definition).blocking}
    for revision in filter(None, [consumer.approved, consumer.latest]):
        changed = {change.path for change in changes_between(revision.definition, definition)}
        for waiver in revision.waivers.all():
            item = items.get(waiver.rule)
            is_same = (
                item
                and _gist(item.evidence) == _gist(waiver.evidence)
                and item.field not in changed
            )
            if is_same and not waiver.has_expired and not changed & _STAKES:
                carried[waiver.rule] = waiver
    return carried


def _gist(evidence: str) -> str:
    """Confirming a value does not change it."""
    return evidence.replace(ASSUMED, "")
