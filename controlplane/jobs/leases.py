"""Takes a job, runs one step of it, and gives it back. Only the database's clock counts."""

import logging
import uuid
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from confluent_kafka import KafkaException
from django.conf import settings
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils.module_loading import import_string

from controlplane.clusters import kafka
from controlplane.encryption import Unreadable
from controlplane.errors import Conflict
from controlplane.jobs.models import Job

logger = logging.getLogger(__name__)

_LEASE_SECONDS = 60
_LONGEST_WAIT_SECONDS = 30


class LeaseLost(Exception):
    """Another worker has taken the job."""


@dataclass(frozen=True)
class Lease:
    job: Job

    def renew(self) -> None:
        self.update(due_at=Now() + _length(self.job.kind))

    def update(self, **fields: Any) -> None:
        if not Job.objects.filter(pk=self.job.pk, lease=self.job.lease).update(**fields):
            raise LeaseLost


def due() -> QuerySet[Job]:
    return Job.objects.filter(finished_at=None, due_at__lte=Now())


def take(job_id: int) -> Lease | None:
    if not (kind := due().filter(pk=job_id).values_list("kind", flat=True).first()):
        return None
    token = uuid.uuid4()
    due().filter(pk=job_id).update(lease=token, due_at=Now() + _length(kind))
    job = Job.objects.filter(pk=job_id, lease=token).first()
    return Lease(job) if job else None


def _length(kind: str) -> timedelta:
    return timedelta(seconds=settings.TOWPATH_JOB_LEASE_SECONDS.get(kind, _LEASE_SECONDS))


def run_step(job_id: int) -> bool | timedelta:
    """Returns whether another step is due at once, or the wait that the runner asked for.

    A runner takes the lease and returns whether the job is finished, or how long to wait before
    its next step. If it raises, the job says why, and is tried again later.
    """
    if (lease := take(job_id)) is None:
        return False
    try:
        return _run(lease)
    except LeaseLost:
        return False


def _run(lease: Lease) -> bool | timedelta:
    try:
        finished = import_string(settings.TOWPATH_JOB_RUNNERS[lease.job.kind])(lease)
    except LeaseLost:
        raise
    except Exception as error:
        wait = timedelta(seconds=min(2**lease.job.failures, _LONGEST_WAIT_SECONDS))
        failures, obstacle = lease.job.failures + 1, _explain(lease.job, error)
        lease.update(lease=None, due_at=Now() + wait, failures=failures, obstacle=obstacle)
        return False
    if isinstance(finished, timedelta):
        lease.update(lease=None, due_at=Now() + finished, failures=0, obstacle="")
        return finished or True
    finished_at = Now() if finished else None
    lease.update(lease=None, due_at=Now(), failures=0, obstacle="", finished_at=finished_at)
    return not finished


def _explain(job: Job, error: Exception) -> str:
    match error:
        case Conflict() | Unreadable():
            return str(error)
        case KafkaException():
            return f"Kafka said: {kafka.explain(error)}"
    logger.error("The %s failed", job, exc_info=error)
    return f"It failed with {type(error).__name__}; the worker's log has more."
