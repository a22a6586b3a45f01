from django.urls import path

from controlplane.alerts import views
from controlplane.alerts.api import Alerts

api = {"alerts": Alerts}

urlpatterns = [path("alerts/", views.alerts, name="alerts")]
