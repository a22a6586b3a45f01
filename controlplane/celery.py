import os
from typing import Any

from celery import Celery, signals
from django.utils.module_loading import import_string

from controlplane.serving import logs

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "controlplane.settings")

app = Celery("towpath")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()


@signals.setup_logging.connect
def _keep_our_logging(**_: Any) -> None:
    """Celery replaces the handlers unless something listens to this."""


@signals.before_task_publish.connect
def _pass_request_id(headers: dict[str, Any], **_: Any) -> None:
    headers["request_id"] = logs.request_id()


@signals.worker_init.connect
def _require_keys(**_: object) -> None:
    import_string("controlplane.keys.starting.require_keys")()  # Only now can models be imported.
