from django.urls import include, path

from dlq import views
from dlq.actions.api import Actions
from dlq.api import DeadLetters, Losses
from dlq.blocking.api import BlockingRecords
from dlq.blocking.views import blocking_record
from dlq.groups.api import FailureGroups
from dlq.groups.views import failure_group
from dlq.privacy import views as privacy
from dlq.privacy.grants import views as grants
from dlq.privacy.grants.api import Grants
from dlq.purging.api import Purges
from dlq.replay.api import ReplayItems, Replays
from dlq.replay.repairs.api import Repairs

api = {
    "dead-letters": DeadLetters,
    "failure-groups": FailureGroups,
    "dead-letter-losses": Losses,
    "dead-letter-actions": Actions,
    "purges": Purges,
    "grants": Grants,
    "replays": Replays,
    "replay-items": ReplayItems,
    "repairs": Repairs,
    "blocking-records": BlockingRecords,
}

urlpatterns = [
    path("", include("dlq.actions.urls")),
    path("", include("dlq.replay.urls")),
    path("dead-letters/", views.dead_letters, name="dead-letters"),
    path("dead-letters/<int:pk>/", views.dead_letter, name="dead-letter"),
    path("dead-letters/groups/<int:pk>/", failure_group, name="failure-group"),
    path(
        "consumers/<name>/skip/<topic>/<int:partition>/<int:offset>/record/",
        blocking_record,
        name="blocking-record",
    ),
    path("dead-letters/<int:pk>/reveal/", privacy.reveal, name="dead-letter-reveal"),
    path("dead-letters/<int:pk>/download/", privacy.download, name="dead-letter-download"),
    path("consumers/<name>/privacy/", grants.grants, name="grants"),
    path("grants/<int:pk>/revoke/", grants.revoke, name="revoke-grant"),
]
