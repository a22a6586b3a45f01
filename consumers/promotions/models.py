from django.db import models

from consumers.registry.models import Revision


class Promotion(models.Model):
    source = models.ForeignKey(Revision, models.PROTECT, related_name="promotions")
    copy = models.OneToOneField(Revision, models.PROTECT, related_name="promotion")

    def __str__(self) -> str:
        return f"{self.source} as {self.copy}"
