from django.apps import AppConfig


class TowpathConfig(AppConfig):
    name = "towpath.django"
    label = "towpath"
