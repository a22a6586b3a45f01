from importlib import import_module

from django.apps import AppConfig
from django.conf import settings


class AuditConfig(AppConfig):
    name = "controlplane.audit"

    def ready(self) -> None:
        import_module("controlplane.audit.sign_ins")
        # A misspelt destination stops the start, rather than silently publishing nothing.
        destination = import_module("controlplane.audit.outlets").destination
        for name in (*settings.TOWPATH_AUDIT_HEADS, *settings.TOWPATH_AUDIT_STREAMS):
            destination(name)
