from datetime import timedelta

import pytest
from django.utils import timezone

from consumers.models import Consumer, Revision
from controlplane.audit.models import AuditEvent
from tests.controlplane.world import errors

RULE = "downstream-capacity"
OVERLOADED = {
    "effect": "database",
    "idempotency": {"strategy": "natural"},
    "instances": 2,
    "concurrency": 10,
    "downstreamCapacity": 15,
}


def waive(world, user=None, rule=RULE, days=7, revision=None):
    until = timezone.now() + timedelta(days=days)
    body = {"revision": (revision or latest()).pk, "rule": rule, "reason": "Soon", "until": until}
    return world.api(user or world.owner).post("/api/v1/waivers/", body)


def approve(world, user, revision=None):
    return world.api(user).post(f"/api/v1/approvals/{(revision or latest()).approval_id}/approve/")


def latest():
    return Consumer.objects.get().latest


@pytest.fixture
def consumer(world):
    return world.register(**OVERLOADED)


def test_a_waiver_voids_what_waited_and_needs_a_second_person(world, consumer):
    first = consumer.latest
    assert approve(world, world.reviewer).status_code == 409
    assert waive(world, world.reviewer).json()["approval"]["digest"] != first.approval.digest
    assert "already withdrawn" in errors(approve(world, world.admin, first))[None]
    assert approve(world, world.reviewer).status_code == 403
    assert approve(world, world.admin).status_code == 200
    assert AuditEvent.objects.get(action="waiver.asked").details["rule"] == RULE


def test_its_asker_cannot_approve_it_inside_someone_elses_revision(world, consumer):
    waive(world, world.reviewer)
    world.revise(consumer, description="A small edit")
    assert latest().waivers.exists()
    assert "waiver of yours" in errors(approve(world, world.reviewer))[None]


def test_only_the_team_waives_only_what_blocks_and_only_for_a_time(world, consumer):
    assert waive(world, world.outsider).status_code == 403
    assert list(errors(waive(world, rule="auto-commit"))) == ["rule"]
    assert [list(errors(waive(world, days=days))) for days in (-1, 91)] == [["until"]] * 2
    world.revise(consumer, description="Newer")
    assert waive(world, revision=Revision.objects.get(number=1)).status_code == 409


@pytest.mark.parametrize(
    ("change", "is_carried"),
    [({"description": "New"}, True), ({"concurrency": 99}, False), ({"effect": "external"}, False)],
)
def test_a_waiver_is_not_carried_over_to_something_worse(world, consumer, change, is_carried):
    waive(world)
    approve(world, world.reviewer)
    world.revise(consumer, **change)
    assert approve(world, world.reviewer).status_code == (200 if is_carried else 409)


def test_an_expired_waiver_is_drift_until_its_renewal_is_approved(world, consumer, monkeypatch):
    waive(world)
    approve(world, world.reviewer)
    later = timezone.now() + timedelta(days=8)
    monkeypatch.setattr(timezone, "now", lambda: later)

    def drift():
        return [item.rule for item in Consumer.objects.get().approved.review.drift]

    assert waive(world).status_code == 201
    assert drift() == [RULE]
    approve(world, world.reviewer)
    assert drift() == []


def test_a_waiver_is_asked_for_from_the_review(world, consumer):
    browser, url = world.browser(world.owner), f"{consumer.latest.get_absolute_url()}waive/{RULE}/"
    assert url in browser.get(consumer.latest.get_absolute_url()).text
    until = browser.get(url).context["form"]["until"].value()
    shown = browser.post(url, {"reason": "<b>Soon</b>", "until": until.isoformat()}, follow=True)
    assert "Waived until" in shown.text
    assert "<b>Soon" not in shown.text


def test_confirming_an_assumed_value_keeps_its_waiver(world):
    consumer = world.register(mode="observed", client="java")
    assert waive(world, rule="auto-commit").status_code == 201
    consumer.refresh_from_db()
    assert not world.revise(consumer, assumed=[]).review.blocking
