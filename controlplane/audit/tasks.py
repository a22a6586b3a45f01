from datetime import timedelta

from django.utils import timezone

from controlplane.audit import alarm, chain, checking, publishing, refusals
from controlplane.audit.models import Check
from controlplane.celery import app

_CHECK_EVERY = timedelta(days=1)


@app.task
def publish() -> None:
    publishing.publish_head()
    alarm.judge()
    refusals.close_windows()
    # Beat's own daily schedule would begin again at each of its restarts.
    last = Check.objects.order_by("pk").last()
    is_due = not last or (last.finished_at and last.finished_at < timezone.now() - _CHECK_EVERY)
    if is_due and chain.head().position:
        checking.start(actor=None)


@app.task
def stream() -> None:
    if publishing.stream_events():
        stream.delay()
