from django.urls import include, path

from dlq import views
from dlq.actions.api import Actions
from dlq.api import DeadLetters
from dlq.blocking.api import BlockingRecords
from dlq.blocking.views import blocking_record
from dlq.purging.api import Purges
from dlq.replay import views as replays
from dlq.replay.api import ReplayItems, Replays

api = {
    "dead-letters": DeadLetters,
    "dead-letter-actions": Actions,
    "purges": Purges,
    "replays": Replays,
    "replay-items": ReplayItems,
    "blocking-records": BlockingRecords,
}

urlpatterns = [
    path("", include("dlq.actions.urls")),
    path("dead-letters/", views.dead_letters, name="dead-letters"),
    path("dead-letters/<int:pk>/", views.dead_letter, name="dead-letter"),
    path(
        "consumers/<name>/skip/<topic>/<int:partition>/<int:offset>/record/",
        blocking_record,
        name="blocking-record",
    ),
    path("replays/", replays.replays, name="replays"),
    path("replays/ask/", replays.ask, name="ask-replay"),
    path("replays/<int:pk>/", replays.replay, name="replay"),
]
