from django.urls import path

from controlplane.approvals import views
from controlplane.approvals.api import Approvals, Consents

api = {"approvals": Approvals, "consents": Consents}

urlpatterns = [
    path("approvals/", views.inbox, name="approvals"),
    path("approvals/<int:pk>/", views.approval, name="approval"),
    path("approvals/<int:pk>/approve/", views.approve, name="approve"),
    path("approvals/<int:pk>/send-back/", views.send_back, name="send-back"),
    path("approvals/<int:pk>/break-glass/", views.use_break_glass, name="break-glass"),
    path("approvals/<int:pk>/review/", views.review, name="review-break-glass"),
    path("consents/<int:pk>/agree/", views.agree, name="agree"),
    path("consents/<int:pk>/refuse/", views.refuse, name="refuse"),
]
