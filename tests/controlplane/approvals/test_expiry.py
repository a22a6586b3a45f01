from datetime import timedelta

import pytest
from django.utils import timezone

from consumers.registry import applying
from consumers.registry.approval import RevisionSubject
from controlplane.approvals import tasks
from controlplane.approvals.models import Approval
from controlplane.audit.models import AuditEvent
from tests.controlplane.approvals.steps import (
    decide,
    press,
    refused_by,
    run_out,
    state_of,
    waiting_for,
)
from tests.controlplane.world import errors


@pytest.mark.parametrize("has_timer_run", [False, True])
def test_what_was_approved_is_what_runs_an_expired_request_is_refused(world, has_timer_run):
    revision = world.register().latest
    run_out(revision)
    if has_timer_run:
        tasks.expire()
    for verb in ("approve", "send-back"):
        response = decide(world, world.reviewer, revision, verb, comment="Late")
        assert (response.status_code, "expired" in errors(response)[None]) == (409, True)
        page = press(world, world.reviewer, revision, verb, comment="Late").text
        assert "This request has expired" in page
        assert "Nobody decided by" in page
    assert state_of(revision) == ("expired" if has_timer_run else "pending")
    assert waiting_for(world, world.reviewer) == []


def test_the_database_refuses_a_late_decision_and_a_later_deadline(world):
    run_out(world.register().latest)
    with refused_by("decided_in_time"):
        Approval.objects.update(state="approved", decided_by=world.reviewer)
    with refused_by("terms_only_tighten"):
        Approval.objects.update(expires_at=timezone.now() + timedelta(days=1))


def test_the_timer_closes_what_is_overdue_once_and_releases_its_subject(world, monkeypatch):
    stuck, late, fresh = (world.register().latest for _ in range(3))
    released = []

    def release(subject):
        if subject.row == stuck:
            raise RuntimeError
        released.append(subject.row)

    monkeypatch.setattr(RevisionSubject, "on_declined", release)
    run_out(stuck)
    run_out(late)
    tasks.expire()
    tasks.expire()
    assert [state_of(each) for each in (stuck, late, fresh)] == ["pending", "expired", "pending"]
    assert released == [late]
    event = AuditEvent.objects.get(action="revision.expired")
    assert (event.actor, event.subject_id) == ("", str(late.pk))


def test_applying_a_file_whose_request_expired_asks_again(world):
    consumer = world.register()
    run_out(consumer.latest)
    tasks.expire()
    [applied] = applying.apply(actor=world.owner, definitions=[consumer.definition.as_data()])
    assert (applied.revision, applied.state) == (2, "pending")


def test_an_approval_is_no_good_for_what_has_not_started_in_time(world, monkeypatch):
    monkeypatch.setattr(RevisionSubject, "time_to_start", timedelta(hours=1))
    revision = world.register().latest
    assert revision.approval.start_refusal() == "It is not approved."
    world.approve(revision)
    approval, later = Approval.objects.get(), timezone.now() + timedelta(minutes=61)
    assert approval.start_refusal() is None
    monkeypatch.setattr(timezone, "now", lambda: later)
    assert "expired" in approval.start_refusal()
