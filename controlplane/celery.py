import os

from celery import Celery, signals
from django.utils.module_loading import import_string

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "controlplane.settings")

app = Celery("towpath")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()


@signals.worker_init.connect
def _require_keys(**_: object) -> None:
    import_string("controlplane.keys.starting.require_keys")()  # Only now can models be imported.
