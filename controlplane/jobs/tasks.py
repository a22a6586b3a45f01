from datetime import timedelta

from django.db import transaction
from django.db.models.functions import Now

from controlplane.celery import app
from controlplane.jobs import leases
from controlplane.jobs.models import Job

_LEFT_TO_THE_SWEEP = timedelta(seconds=5)


def enqueue(kind: str, subject_id: int) -> Job:
    """Adds a job in the caller's transaction. If waking a worker fails, the sweep will."""
    job = Job.objects.create(kind=kind, subject_id=subject_id)
    transaction.on_commit(lambda: work.delay(job.pk), robust=True)
    return job


def wake(job_id: int) -> None:
    """Ends a job's wait, in the caller's transaction."""
    Job.objects.filter(pk=job_id, lease=None).update(due_at=Now())
    transaction.on_commit(lambda: work.delay(job_id), robust=True)


@app.task
def work(job_id: int) -> None:
    match leases.run_step(job_id):
        case True:
            work.delay(job_id)
        case timedelta() as wait if wait < _LEFT_TO_THE_SWEEP:
            work.apply_async((job_id,), countdown=wait.total_seconds())


@app.task
def sweep() -> None:
    """Wakes a worker for each job whose wait is over, or whose message or worker was lost."""
    for job_id in leases.due().values_list("pk", flat=True):
        work.delay(job_id)
