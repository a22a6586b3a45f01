from django.db import models


class SearchKey(models.Model):
    """The one key of the keyed hashes. It is kept here, sealed, so that it outlives rotations: a
    search or a purge by key that hashed under another would silently find nothing."""

    sealed_key = models.BinaryField()

    def __str__(self) -> str:
        return "search key"
