from django.urls import path

from controlplane.audit import api as resources
from controlplane.audit import registers, views

api = {
    "audit-events": resources.AuditEvents,
    "audit-checks": resources.Checks,
    "interventions": resources.Interventions,
    "pause-register": resources.PauseRegister,
    "replay-register": resources.ReplayRegister,
    "exceptions": resources.Exceptions,
    "held-roles": resources.HeldRoles,
}

_REGISTERS = {
    "history/": registers.EVENTS,
    "history/interventions/": registers.INTERVENTIONS,
    "history/pauses/": registers.PAUSES,
    "history/replays/": registers.REPLAYS,
    "history/exceptions/": registers.EXCEPTIONS,
}

urlpatterns = [
    *(
        path(route, views.register_page, {"register": register}, name=register.name)
        for route, register in _REGISTERS.items()
    ),
    path("history/roles/", views.roles_page, name="held-roles"),
    path("history/integrity/", views.integrity, name="integrity"),
]
