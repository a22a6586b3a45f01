from controlplane.celery import app
from dlq.purging import timer


@app.task
def purge() -> None:
    timer.purge_expired()
