from rest_framework import serializers

from controlplane.alerts.filters import ALERTS, AlertFilter
from controlplane.alerts.models import Alert
from controlplane.api import Resource, name_of


class AlertSerializer(serializers.ModelSerializer[Alert]):
    cluster = name_of()
    team = name_of()
    state = serializers.CharField(help_text="`firing` or `resolved`.")

    class Meta:
        model = Alert
        fields = "__all__"


class Alerts(Resource[Alert]):
    queryset = ALERTS
    serializer_class = AlertSerializer
    filterset_class = AlertFilter
