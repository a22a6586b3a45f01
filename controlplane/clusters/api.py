from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.api import Input, Resource
from controlplane.clusters import services
from controlplane.clusters.models import Cluster
from towpath.kafka.connection import MECHANISMS, PROTOCOLS


def _text(**options: Any) -> serializers.CharField:
    return serializers.CharField(required=False, allow_blank=True, **options)


def _secret() -> serializers.CharField:
    return _text(max_length=20_000, help_text="Never shown again. An empty one removes it.")


class MissingAcl(serializers.Serializer[Any]):
    message = serializers.CharField()
    consumer = serializers.CharField(allow_null=True)


class ConnectionFinding(serializers.Serializer[Any]):
    step = serializers.CharField()
    cause = serializers.CharField(allow_null=True, help_text="Null if the step passed.")
    message = serializers.CharField()


class ConnectionTest(serializers.Serializer[Any]):
    passed = serializers.BooleanField()
    findings = ConnectionFinding(many=True)


class ClusterSerializer(serializers.ModelSerializer[Cluster]):
    stored_secrets = serializers.ListField(child=serializers.CharField(), read_only=True)
    oauth_token_url, schema_registry_url = _text(), _text()
    missing_acls = MissingAcl(many=True, read_only=True)

    class Meta:
        model = Cluster
        fields = [
            *("name", *Cluster.SETTINGS, "reachability", "error", "seen_at", "topics"),
            *("stored_secrets", "missing_acls"),
            *("has_registry_credentials", "schema_registry_error"),
        ]


class ClusterChange(Input):
    environment = serializers.ChoiceField(Cluster.Environment.choices)
    bootstrap_servers = serializers.CharField()
    security_protocol = serializers.ChoiceField(PROTOCOLS, required=False)
    ssl_ca, ssl_certificate = _text(), _text()
    ssl_key, ssl_key_password = _secret(), _secret()
    sasl_mechanism = serializers.ChoiceField(list(MECHANISMS), required=False, allow_blank=True)
    sasl_username, sasl_password = _text(), _secret()
    oauth_token_url, oauth_client_id, oauth_client_secret = _text(), _text(), _secret()
    oauth_scope, oauth_extensions = _text(), _text()
    aws_region, client_rack = _text(), _text()
    allow_writes = serializers.BooleanField(required=False)
    allow_self_approval = serializers.BooleanField(required=False)
    schema_registry_url, schema_registry_ca = _text(), _text()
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
    filterset_fields = ["environment"]

    @extend_schema(request=NewCluster)
    def create(self, request: Request) -> Response:
        return self.show(services.add_cluster(actor=self.actor, **NewCluster.read(request)), 201)

    @extend_schema(request=ClusterChange)
    def partial_update(self, request: Request, name: str) -> Response:
        cluster, changes = self.get_object(), ClusterChange.read(request)
        return self.show(services.update_cluster(actor=self.actor, cluster=cluster, **changes))

    @extend_schema(request=None, responses=ConnectionTest)
    @action(detail=True, methods=["post"])
    def test(self, request: Request, name: str) -> Response:
        """Tries the saved connection, its ACLs and its Schema Registry."""
        findings = services.try_connection(actor=self.actor, cluster=self.get_object())
        passed = not any(finding.cause for finding in findings)
        return Response(ConnectionTest({"passed": passed, "findings": findings}).data)
