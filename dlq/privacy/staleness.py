"""Which dead letters were projected under masks that have since changed."""

from django.db.models import Exists, OuterRef, QuerySet

from consumers.models import Consumer
from dlq.models import DeadLetter


def rebuilding() -> QuerySet[Consumer]:
    """The consumers that have such dead letters."""
    outdated = DeadLetter.objects.filter(
        consumer=OuterRef("pk"), masks_version__lt=OuterRef("masks_version")
    )
    return Consumer.objects.filter(Exists(outdated), masks_version__gt=0)


def current(letters: QuerySet[DeadLetter]) -> QuerySet[DeadLetter]:
    for consumer, version in rebuilding().values_list("pk", "masks_version"):
        letters = letters.exclude(consumer=consumer, masks_version__lt=version)
    return letters
