from django.urls import path

from controlplane.alerts import channel_views, views
from controlplane.alerts.api import Alerts, Channels, Deliveries

api = {"alerts": Alerts, "channels": Channels, "deliveries": Deliveries}

urlpatterns = [
    path("alerts/", views.alerts, name="alerts"),
    path("alerts/<int:pk>/", views.alert, name="alert"),
    path("alerts/<int:pk>/unsilence/", views.unsilence, name="unsilence-alert"),
    path("alerts/channels/", channel_views.channel_list, name="channels"),
    path("alerts/channels/<int:pk>/test/", channel_views.send_test, name="test-channel"),
    path("alerts/channels/<int:pk>/remove/", channel_views.remove, name="remove-channel"),
]
