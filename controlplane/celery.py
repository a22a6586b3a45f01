import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "controlplane.settings")

app = Celery("towpath")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
