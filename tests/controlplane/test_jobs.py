from datetime import timedelta
from unittest.mock import Mock, patch

import pytest
from django.db.models.functions import Now

from controlplane.errors import Conflict
from controlplane.jobs import leases, tasks
from controlplane.jobs.models import Job

runner = Mock()


@pytest.fixture
def job(db, settings):
    settings.TOWPATH_JOB_RUNNERS = {"test": f"{__name__}.runner"}
    runner.reset_mock(return_value=True, side_effect=True)
    return tasks.enqueue("test", 1)


def test_a_repeated_message_does_not_repeat_a_finished_job(job):
    runner.side_effect = [False, True]
    assert [leases.run_step(job.pk) for _ in range(3)] == [True, False, False]
    assert runner.call_count == 2


def test_a_lease_keeps_others_out_until_it_runs_out(job):
    first = leases.take(job.pk)
    assert leases.take(job.pk) is None
    Job.objects.update(due_at=Now())
    leases.take(job.pk).renew()
    with pytest.raises(leases.LeaseLost):
        first.renew()


@pytest.mark.parametrize(
    ("error", "obstacle"),
    [
        (Conflict("It is read-only."), "It is read-only."),
        (KeyError("private"), "It failed with KeyError; the worker's log has more."),
    ],
)
def test_a_failed_step_says_why_and_waits(job, error, obstacle):
    runner.side_effect = error
    leases.run_step(job.pk)
    job.refresh_from_db()
    assert (job.obstacle, job.failures, job.finished_at) == (obstacle, 1, None)


def test_the_sweep_finds_a_job_whose_message_was_lost(job):
    leases.take(tasks.enqueue("test", 2).pk)
    with patch.object(tasks.work, "delay") as wake:
        tasks.sweep()
    wake.assert_called_once_with(job.pk)


def test_a_runner_that_waits_gives_its_worker_back_and_can_be_woken(job):
    runner.side_effect = [timedelta(seconds=4), timedelta(hours=1)]
    with patch.object(tasks.work, "apply_async") as later:
        tasks.work(job.pk)
        assert not leases.due().exists()
        tasks.wake(job.pk)
        tasks.work(job.pk)
    later.assert_called_once_with((job.pk,), countdown=4)
    assert runner.call_count == 2
