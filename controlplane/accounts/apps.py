from importlib import import_module

from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "controlplane.accounts"

    def ready(self) -> None:
        import_module("controlplane.accounts.checks").check_sign_in()
        import_module("controlplane.accounts.sign_in")
