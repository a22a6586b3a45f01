import pgtrigger
import pytest
from django.db import DatabaseError, transaction

from consumers.models import Revision
from controlplane.approvals.models import Approval
from controlplane.audit.models import AuditEvent
from tests.controlplane.approvals.steps import decide, press, refused_by, state_of, waiting_for
from tests.controlplane.world import errors


def test_what_was_approved_is_what_runs_only_a_second_approver_of_the_team_decides(world):
    revision = world.register(actor=world.reviewer).latest
    for user in (world.reviewer, world.owner, world.outsider, world.on_call, world.auditor):
        assert decide(world, user, revision).status_code == 403
    assert "a second person must approve" in press(world, world.reviewer, revision).text
    assert decide(world, world.admin, revision).json()["state"] == "approved"
    assert decide(world, world.admin, revision).status_code == 409


@pytest.mark.parametrize("flagged", [False, True])
def test_what_was_approved_is_what_runs_the_database_refuses_self_approval(world, flagged):
    world.register()
    with refused_by("second_person_approves|self_approval_needs_leave"):
        Approval.objects.update(state="approved", decided_by=world.owner, self_approved=flagged)


def test_what_was_approved_is_what_runs_a_change_voids_the_request(world):
    consumer = world.register()
    first, second = consumer.latest, world.revise(consumer, concurrency=2)
    assert "withdrawn" in errors(decide(world, world.reviewer, first))[None]
    assert decide(world, world.reviewer, second, digest=first.approval.digest).status_code == 409

    with pytest.raises(DatabaseError), transaction.atomic():
        Revision.objects.update(data=first.data)
    with pgtrigger.ignore("consumers.Revision:immutable"):
        Revision.objects.update(data=first.data)
    assert "digest" in errors(decide(world, world.reviewer, second))[None]
    assert "its digest differs" in press(world, world.reviewer, second).text
    assert state_of(second) == "pending"


def test_what_was_approved_is_what_runs_the_database_refuses_a_coauthor(world):
    second = world.revise(world.register(actor=world.reviewer), concurrency=2)
    assert waiting_for(world, world.reviewer) == []
    row = Approval.objects.filter(pk=second.approval_id)
    with refused_by("coauthor_is_no_second_person"):
        row.update(state="approved", decided_by=world.reviewer)
    with refused_by("terms_only_tighten"):
        row.update(coauthors=[])


def test_the_inbox_and_its_count_hold_what_each_person_can_decide(world):
    world.register()
    world.register(actor=world.reviewer)
    for user, count in {
        world.admin: 2,
        world.reviewer: 1,
        world.owner: 0,
        world.auditor: 0,
    }.items():
        page = world.browser(user).get("/approvals/").context
        badges = {link.label: link.badge for link in page["navigation"]}
        assert badges["Approvals"] == len(page["for_me"]) == 2 - len(page["for_others"]) == count


def test_self_approval_is_flagged_where_an_admin_allows_it(world):
    world.api(world.admin).patch("/api/v1/clusters/main/", {"allow_self_approval": True})
    revision = world.register(actor=world.reviewer).latest
    assert decide(world, world.reviewer, revision).json()["self_approved"]
    assert AuditEvent.objects.get(action="revision.approved").details["self_approved"]


def test_self_approval_cannot_be_allowed_in_production(world):
    change = {"allow_self_approval": True, "environment": "production"}
    response = world.api(world.admin).patch("/api/v1/clusters/main/", change)
    assert "production" in errors(response)["non_field_errors"]


def test_sending_back_needs_a_comment_and_is_final(world):
    revision = world.register().latest
    assert "comment" in errors(decide(world, world.reviewer, revision, "send-back"))
    assert decide(world, world.outsider, revision, "send-back", comment="No").status_code == 403
    response = decide(world, world.reviewer, revision, "send-back", comment="Name a runbook.")
    assert response.json()["state"] == "sent-back"
    assert decide(world, world.reviewer, revision).status_code == 409
