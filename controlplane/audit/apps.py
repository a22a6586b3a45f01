from importlib import import_module

from django.apps import AppConfig


class AuditConfig(AppConfig):
    name = "controlplane.audit"

    def ready(self) -> None:
        import_module("controlplane.audit.sign_ins")
