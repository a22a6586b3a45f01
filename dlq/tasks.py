from controlplane.celery import app
from dlq.purging import timer
from dlq.replay import plans


@app.task
def purge() -> None:
    timer.purge_expired()


@app.task
def ask_newcomers() -> None:
    plans.ask_newcomers()
