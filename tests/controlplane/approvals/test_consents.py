import pytest

from controlplane.approvals import consents
from controlplane.approvals.models import Approval, Consent
from controlplane.audit.models import AuditEvent
from tests.controlplane.approvals.steps import (
    decide,
    refused_by,
    run_out,
    state_of,
    waiting_for,
)
from tests.controlplane.world import errors

WHY = "<b>indexer</b> would receive these too."


@pytest.fixture
def asked(world):
    return world.register().latest


@pytest.fixture
def consent(world, asked):
    return consents.require(asked.approval, world.other_team, WHY)


def answer(world, user, consent, verb="agree", **body):
    return world.api(user).post(f"/api/v1/consents/{consent.pk}/{verb}/", body)


def test_approval_waits_for_every_party_and_moves_between_their_inboxes(world, asked, consent):
    unowned = consents.require(asked.approval, None, "Nobody owns fraud-check.")
    assert "search and an admin" in errors(decide(world, world.reviewer, asked))[None]
    assert waiting_for(world, world.reviewer) == []
    assert waiting_for(world, world.outsider) == [asked.approval_id]
    for user in (world.owner, world.reviewer, world.on_call, world.auditor):
        assert answer(world, user, consent).status_code == 403
    assert answer(world, world.outsider, unowned).status_code == 403
    assert answer(world, world.outsider, consent, digest="other").status_code == 409

    assert answer(world, world.outsider, consent).json()["decided_by"] == "outsider"
    assert answer(world, world.outsider, consent, "refuse", comment="No").status_code == 409
    assert waiting_for(world, world.outsider) == []
    assert decide(world, world.reviewer, asked).status_code == 409
    assert answer(world, world.admin, unowned).status_code == 200
    assert waiting_for(world, world.reviewer) == [asked.approval_id]
    assert decide(world, world.reviewer, asked).json()["state"] == "approved"
    events = AuditEvent.objects.filter(action="consent.agreed")
    assert {event.details["for"] for event in events} == {"search", "an admin"}


def test_the_requester_is_never_the_other_party(world):
    world.api(world.admin).patch("/api/v1/clusters/main/", {"allow_self_approval": True})
    consent = consents.require(world.register(actor=world.admin).latest.approval, None, WHY)
    assert "your request" in errors(answer(world, world.admin, consent))[None]
    with refused_by("requester_is_no_other_party"):
        Consent.objects.update(state="agreed", decided_by=world.admin)


def test_a_refusal_on_the_page_needs_a_comment_and_sends_the_request_back(world, asked, consent):
    browser, url = world.browser(world.outsider), f"/consents/{consent.pk}/refuse/"
    page = browser.get(asked.get_absolute_url()).text
    assert url in page
    assert "&lt;b&gt;indexer" in page
    form = {"digest": asked.approval.digest}
    assert "Say why" in browser.post(url, form, follow=True).text
    assert Consent.objects.get().is_pending
    assert "Refused" in browser.post(url, form | {"comment": "Not today"}, follow=True).text
    assert state_of(asked) == "sent-back"
    assert AuditEvent.objects.get(action="consent.refused").reason == "Not today"


def test_a_party_required_twice_answers_once_for_both_reasons(world, asked, consent):
    consents.require(asked.approval, world.other_team, "So would ranker.")
    assert Consent.objects.get().why.splitlines() == [WHY, "So would ranker."]


def test_the_database_holds_an_approval_to_its_consents(world, asked, consent):
    with refused_by("consents_come_first"):
        Approval.objects.update(state="approved", decided_by=world.reviewer)
    with refused_by("Cannot delete"):
        Consent.objects.all().delete()
    run_out(asked)
    assert "expired" in errors(answer(world, world.outsider, consent))[None]
    with refused_by("answered_in_time"):
        Consent.objects.update(state="agreed", decided_by=world.outsider)
