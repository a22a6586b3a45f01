from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.accounts.models import Team
from controlplane.alerts import channels, filters, services
from controlplane.alerts.models import Alert, Channel, Delivery
from controlplane.api import Input, Named, Resource, name_of


class AlertSerializer(serializers.ModelSerializer[Alert]):
    cluster = name_of()
    team = name_of(allow_null=True)
    person = name_of(allow_null=True)
    acknowledged_by = name_of(allow_null=True)
    silenced_by = name_of(allow_null=True)
    silenced = serializers.BooleanField(source="is_silenced")
    state = serializers.CharField(help_text="`firing` or `resolved`.")

    class Meta:
        model = Alert
        exclude = ["is_closed"]


class Acknowledgement(Input):
    reason = serializers.CharField(max_length=2000)


class Silence(Acknowledgement):
    minutes = serializers.IntegerField()


class Alerts(Resource[Alert]):
    queryset = filters.ALERTS
    serializer_class = AlertSerializer
    filterset_class = filters.AlertFilter

    @extend_schema(request=Acknowledgement)
    @action(["POST"], detail=True)
    def acknowledge(self, request: Request, pk: str) -> Response:
        alert, options = self.get_object(), Acknowledgement.read(request)
        return self.show(services.acknowledge(actor=self.actor, alert=alert, **options))

    @extend_schema(request=Silence)
    @action(["POST"], detail=True)
    def silence(self, request: Request, pk: str) -> Response:
        alert, options = self.get_object(), Silence.read(request)
        return self.show(services.silence(actor=self.actor, alert=alert, **options))

    @extend_schema(request=None)
    @action(["POST"], detail=True)
    def unsilence(self, request: Request, pk: str) -> Response:
        return self.show(services.end_silence(actor=self.actor, alert=self.get_object()))


class DeliverySerializer(serializers.ModelSerializer[Delivery]):
    state = serializers.CharField(help_text="`waiting`, `retrying` or `delivered`.")
    obstacle = serializers.CharField(help_text="Why the last attempt failed.")

    class Meta:
        model = Delivery
        exclude = ["job"]


class Deliveries(Resource[Delivery]):
    queryset = filters.DELIVERIES
    serializer_class = DeliverySerializer
    filterset_class = filters.DeliveryFilter


class ChannelSerializer(serializers.ModelSerializer[Channel]):
    team = name_of(allow_null=True)
    person = name_of(allow_null=True)
    undelivered = serializers.IntegerField()
    delivered_at = serializers.DateTimeField(allow_null=True)

    class Meta:
        model = Channel
        exclude = ["sealed_url"]


class NewChannel(Input):
    name = serializers.CharField(max_length=100)
    url = serializers.CharField(max_length=channels.LONGEST_URL, help_text="Never shown again.")
    team = Named(Team, required=False, help_text="Without it, the channel is the caller's own.")
    allow_private = serializers.BooleanField(required=False)


class Channels(Resource[Channel]):
    queryset = filters.CHANNELS
    serializer_class = ChannelSerializer
    filterset_class = filters.ChannelFilter

    @extend_schema(request=NewChannel)
    def create(self, request: Request) -> Response:
        return self.show(channels.add_channel(actor=self.actor, **NewChannel.read(request)), 201)

    def destroy(self, request: Request, pk: str) -> Response:
        channels.remove_channel(actor=self.actor, channel=self.get_object())
        return Response(status=204)

    @extend_schema(request=None, responses={202: DeliverySerializer})
    @action(["POST"], detail=True, creates=True)
    def test(self, request: Request, pk: str) -> Response:
        delivery = channels.send_test(actor=self.actor, channel=self.get_object())
        return Response(DeliverySerializer(delivery).data, 202)
