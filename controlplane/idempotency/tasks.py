from controlplane.celery import app
from controlplane.idempotency.models import Receipt


@app.task
def forget() -> None:
    Receipt.expired().delete()
