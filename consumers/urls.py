from django.urls import path

from consumers import views
from consumers.adoption import views as adoption
from consumers.adoption.api import Groups
from consumers.lag.api import Rebalances
from consumers.lag.views import group_page
from consumers.lifecycle.api import Consumers
from consumers.lifecycle.views import ownership_page
from consumers.pauses import views as pauses
from consumers.pauses.api import Pauses
from consumers.promotions.api import Promotions
from consumers.promotions.views import promote
from consumers.registry import exports
from consumers.registry import views as registry
from consumers.registry.api import ConsumerTokens, Revisions
from consumers.registry.editor import views as editor
from consumers.skips import views as skips
from consumers.skips.api import Skips
from consumers.telemetry.api import Instances, Reports, TimelineEvents
from consumers.waivers.api import Waivers
from consumers.waivers.views import waive

api = {
    "consumers": Consumers,
    "revisions": Revisions,
    "waivers": Waivers,
    "promotions": Promotions,
    "consumer-tokens": ConsumerTokens,
    "groups": Groups,
    "rebalances": Rebalances,
    "instances": Instances,
    "timeline-events": TimelineEvents,
    "reports": Reports,
    "pauses": Pauses,
    "skips": Skips,
}

urlpatterns = [
    path("", views.home, name="home"),
    # No name starts with a dash, so this path can never be a consumer's.
    path("consumers/-/register/", editor.register, name="register"),
    path("consumers/<name>/", views.overview, name="consumer"),
    path("consumers/<name>/revise/", editor.revise, name="revise"),
    path("consumers/<name>/revisions/<int:number>/", registry.revision, name="revision"),
    path("consumers/<name>/revisions/", registry.history, name="revisions"),
    path(
        "consumers/<name>/revisions/<int:number>/again/",
        registry.propose_again,
        name="propose-again",
    ),
    path("consumers/<name>/revisions/<int:number>/return/", registry.return_now, name="return-now"),
    path("consumers/<name>/revisions/<int:number>/waive/<rule>/", waive, name="waive"),
    path("consumers/<name>/promote/", promote, name="promote"),
    path("consumers/<name>/run/", registry.run, name="run"),
    path("consumers/<name>/tokens/<int:pk>/revoke/", registry.revoke, name="revoke-consumer-token"),
    path("consumers/<name>/pause/", pauses.pause, name="pause"),
    path("consumers/<name>/skip/<topic>/<int:partition>/<int:offset>/", skips.skip, name="skip"),
    path("api/v1/definition-schema/", exports.definition_schema, name="definition-schema"),
    path("consumers/<name>/ownership/", ownership_page, name="ownership"),
    path("groups/", adoption.unowned, name="groups"),
    path("groups/<int:pk>/", group_page, name="group"),
    path("groups/adopt/", adoption.adopt, name="adopt"),
    path("pauses/", pauses.pauses, name="pauses"),
    path("pauses/<int:pk>/extend/", pauses.extend, name="extend-pause"),
    path("pauses/<int:pk>/resume/", pauses.resume, name="resume"),
]
