from django.urls import path

from consumers.reprocessing import views
from consumers.reprocessing.api import Backfills, Resets

api = {"resets": Resets, "backfills": Backfills}

_VERBS = {"reset": ["cancel"], "backfill": ["cancel", "pause", "resume"]}

urlpatterns = [path("resets/<int:pk>/undo/", views.undo, name="undo-reset")]
for kind, verbs in _VERBS.items():
    own = {"kind": kind}
    urlpatterns += [
        path(f"{kind}s/", views.plans, own, f"{kind}s"),
        path(f"{kind}s/<int:pk>/", views.plan, own, kind),
        path(f"consumers/<name>/{kind}/", views.new, own, f"new-{kind}"),
        *(
            path(f"{kind}s/<int:pk>/{verb}/", views.steer, own | {"verb": verb}, f"{verb}-{kind}")
            for verb in verbs
        ),
    ]
