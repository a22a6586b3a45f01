from django.urls import path

from controlplane.audit import views
from controlplane.audit.api import AuditEvents

api = {"audit-events": AuditEvents}

urlpatterns = [path("history/", views.history, name="history")]
