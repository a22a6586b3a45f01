from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.db import DatabaseError, transaction
from django.utils import timezone

from controlplane.approvals.models import Approval


def decide(world, user, subject, verb="approve", **body):
    return world.api(user).post(f"/api/v1/approvals/{subject.approval_id}/{verb}/", body)


def press(world, user, subject, verb="approve", **form):
    """The page that a button of the decision panel leads to."""
    form = {"digest": subject.approval.digest, **form}
    return world.browser(user).post(f"/approvals/{subject.approval_id}/{verb}/", form, follow=True)


def state_of(subject):
    return Approval.objects.get(pk=subject.approval_id).state


def run_out(subject):
    past = timezone.now() - timedelta(minutes=1)
    Approval.objects.filter(pk=subject.approval_id).update(expires_at=past)


def waiting_for(world, user):
    rows = world.api(user).get("/api/v1/approvals/?only=mine").json()["results"]
    return [row["id"] for row in rows]


@contextmanager
def refused_by(guard):
    with pytest.raises(DatabaseError, match=guard), transaction.atomic():
        yield
