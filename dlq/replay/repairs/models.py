from django.contrib.postgres.fields import ArrayField
from django.db import models

from dlq.letters import DeadLetter


class Repair(models.Model):
    """The payload that the next replay sends. A plan copies it, so later edits miss that plan."""

    dead_letter = models.OneToOneField(
        DeadLetter, models.PROTECT, primary_key=True, related_name="repair"
    )
    sealed_value = models.BinaryField()
    source = models.CharField(max_length=10, choices=DeadLetter.Source)
    """The dead letter's at the time. A repair of the copy says nothing of the original."""
    authors = ArrayField(models.BigIntegerField())
    """Ids of all who have edited it."""
    edited_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return f"repair of dead letter {self.dead_letter_id}"
