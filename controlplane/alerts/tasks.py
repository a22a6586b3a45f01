from controlplane.alerts import vigil
from controlplane.celery import app


@app.task
def judge() -> None:
    vigil.judge()


@app.task
def heartbeat() -> None:
    vigil.send_heartbeat()
