from django.urls import path

from dlq.replay import views
from dlq.replay.repairs import views as repairs

urlpatterns = [
    path("replays/", views.replays, name="replays"),
    path("replays/ask/", views.ask, name="ask-replay"),
    path("replays/<int:pk>/", views.replay, name="replay"),
    path("replays/<int:pk>/<deed>/", views.steer, name="steer-replay"),
    path("dead-letters/<int:pk>/repair/", repairs.repair, name="repair"),
    path("dead-letters/<int:pk>/repair/remove/", repairs.remove, name="remove-repair"),
]
