from django.db import transaction

from controlplane.celery import app
from controlplane.jobs import leases
from controlplane.jobs.models import Job


def enqueue(kind: str, subject_id: int) -> Job:
    """Adds a job in the caller's transaction. If waking a worker fails, the sweep will."""
    job = Job.objects.create(kind=kind, subject_id=subject_id)
    transaction.on_commit(lambda: work.delay(job.pk), robust=True)
    return job


@app.task
def work(job_id: int) -> None:
    if leases.run_step(job_id):
        work.delay(job_id)


@app.task
def sweep() -> None:
    """Wakes a worker for each job whose wait is over, or whose message or worker was lost."""
    for job_id in leases.due().values_list("pk", flat=True):
        work.delay(job_id)
