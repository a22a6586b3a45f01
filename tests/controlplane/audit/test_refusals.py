from django.db.models import F
from django.test import Client

from controlplane.audit import refusals
from controlplane.audit.models import AuditEvent, RefusalCount
from tests.controlplane.audit.steps import last
from tests.controlplane.world import bearer

REFUSED = AuditEvent.objects.filter(action="request.refused").order_by("position")


def test_on_the_record_a_refusal_outlives_its_request(world):
    approval = world.register().latest.approval
    browser = world.browser(world.owner)
    world.api(world.owner).post("/api/v1/teams/", {"name": "new"})
    browser.post("/people/add-team/", {"name": "new"})
    browser.post(f"/approvals/{approval.pk}/approve/", {"digest": approval.digest})
    browser.get("/history/roles/")
    assert [event.sentence for event in REFUSED.all()] == [
        "owner was refused POST /api/v1/teams/.",
        "owner was refused POST /people/add-team/.",
        f"owner was refused POST /approvals/{approval.pk}/approve/.",
        "owner was refused GET /history/roles/.",
    ]
    assert all(event.details["why"] for event in REFUSED.all())


def test_a_refusal_is_found_under_its_consumer(world):
    consumer = world.approved()
    world.api(world.viewer).post(f"/api/v1/consumers/{consumer}/retire/", {"reason": "Unused"})
    assert (REFUSED.get().consumer, REFUSED.get().team) == (consumer.name, "payments")


def test_a_bad_token_is_a_refusal_and_having_none_is_not(world):
    Client().get("/api/v1/consumers/")
    bearer("towpath_guessed").get("/api/v1/consumers/")
    assert REFUSED.get().sentence == "Someone was refused GET /api/v1/consumers/."
    assert "guessed" not in str(REFUSED.values())


def test_an_outsider_cannot_flood_the_chain_or_drown_out_others(world, monkeypatch):
    monkeypatch.setattr(refusals, "LISTED", 3)
    for number in range(8):
        bearer("guessed").get("/api/v1/consumers/", REMOTE_ADDR=f"192.0.2.{number}")
    world.api(world.owner).post("/api/v1/teams/", {"name": "new"})
    refusals.close_windows()
    assert [event.actor for event in REFUSED.all()] == ["", "", "", "owner"]
    RefusalCount.objects.update(since=F("since") - refusals.WINDOW)
    refusals.close_windows()
    assert AuditEvent.objects.get(action="refusals.counted").details["not_listed"] == 5
    bearer("guessed").get("/api/v1/consumers/")
    assert REFUSED.count() == 5


def test_sign_ins_are_recorded_without_what_was_typed(world):
    world.owner.set_password("the right password")
    world.owner.save()
    browser = Client()
    for login, password in [
        ("the-right-password", "owner"),
        ("Owner", "a wrong password"),
        ("owner", "the right password"),
    ]:
        browser.post("/account/sign-in/", {"login": login, "password": password})
    browser.post("/account/sign-out/")
    assert [event.sentence for event in AuditEvent.objects.order_by("position")] == [
        "Someone failed to sign in as an unknown person.",
        "Someone failed to sign in as owner.",
        "owner signed in.",
        "owner signed out.",
    ]
    assert "right" not in str(list(AuditEvent.objects.values()))
    assert last("user.sign-in-failed").address == "127.0.0.1"
