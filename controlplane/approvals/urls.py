from django.urls import path

from controlplane.approvals import views
from controlplane.approvals.api import Approvals

api = {"approvals": Approvals}

urlpatterns = [
    path("approvals/", views.inbox, name="approvals"),
    path("approvals/<int:pk>/", views.approval, name="approval"),
    path("approvals/<int:pk>/approve/", views.approve, name="approve"),
    path("approvals/<int:pk>/send-back/", views.send_back, name="send-back"),
]
