from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.api import Input, Resource
from controlplane.clusters import services
from controlplane.clusters.models import Cluster


class ClusterSerializer(serializers.ModelSerializer[Cluster]):
    class Meta:
        model = Cluster
        fields = [
            *("name", *Cluster.SETTINGS, "reachability", "error", "seen_at", "topics"),
            *("has_registry_credentials", "schema_registry_error"),
        ]


class ClusterChange(Input):
    environment = serializers.ChoiceField(Cluster.Environment.choices)
    bootstrap_servers = serializers.CharField()
    allow_writes = serializers.BooleanField(required=False)
    allow_self_approval = serializers.BooleanField(required=False)
    schema_registry_url = serializers.CharField(required=False, allow_blank=True)
    registry_credentials = serializers.CharField(
        required=False,
        allow_blank=True,
        max_length=2000,
        help_text="USERNAME:PASSWORD, never shown again. An empty one, or a new URL, removes them.",
    )


class NewCluster(ClusterChange):
    name = serializers.CharField()


class Clusters(Resource[Cluster]):
    queryset = Cluster.objects.all()
    serializer_class = ClusterSerializer
    lookup_field = "name"

    @extend_schema(request=NewCluster)
    def create(self, request: Request) -> Response:
        return self.show(services.add_cluster(actor=self.actor, **NewCluster.read(request)), 201)

    @extend_schema(request=ClusterChange)
    def partial_update(self, request: Request, name: str) -> Response:
        cluster, changes = self.get_object(), ClusterChange.read(request)
        return self.show(services.update_cluster(actor=self.actor, cluster=cluster, **changes))
