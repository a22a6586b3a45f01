from django.db.models import QuerySet
from rest_framework import serializers

from controlplane.api import Resource
from controlplane.audit.filters import AuditEventFilter, events_for
from controlplane.audit.models import AuditEvent


class AuditEventSerializer(serializers.ModelSerializer[AuditEvent]):
    class Meta:
        model = AuditEvent
        fields = "__all__"


class AuditEvents(Resource[AuditEvent]):
    queryset = AuditEvent.objects.none()
    serializer_class = AuditEventSerializer
    filterset_class = AuditEventFilter

    def get_queryset(self) -> QuerySet[AuditEvent]:
        return events_for(self.actor)
