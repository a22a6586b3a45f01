from django.db import models

from controlplane.clusters.models import Cluster


class KnownSchema(models.Model):
    """A Schema Registry's answer. Only the watcher asks, so ingest and pages never wait for one."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    registry_url = models.CharField(max_length=1000)
    schema_id = models.CharField(max_length=36)
    schema = models.BinaryField(null=True)
    """Null if the registry says that it has none of this id."""

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster", "schema_id"], name="each_schema_once")
        ]

    def __str__(self) -> str:
        return f"schema {self.schema_id}"
