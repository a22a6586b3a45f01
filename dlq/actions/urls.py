from django.urls import path

from dlq.actions import views
from dlq.purging.views import purge_key

urlpatterns = [
    path("dead-letters/act/<verb>/", views.act, name="dead-letter-action"),
    path("dead-letters/actions/", views.actions, name="actions"),
    path("dead-letters/actions/<int:pk>/", views.action, name="action"),
    path("dead-letters/actions/<int:pk>/cancel/", views.cancel, name="cancel-action"),
    *(
        path(
            f"dead-letters/groups/<int:pk>/{verb}/",
            views.act_on_group,
            {"verb": verb},
            name=f"failure-group-{verb}",
        )
        for verb in ("assign", "note")
    ),
    path("consumers/<name>/purge/", purge_key, name="purge-key"),
]
