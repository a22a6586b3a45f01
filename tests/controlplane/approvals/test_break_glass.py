import pytest

from consumers.registry import services as registry
from controlplane.accounts.models import Team
from controlplane.approvals import consents
from controlplane.approvals.models import Approval, BreakGlassReview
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
from towpath.definition import Definition

WHY = "The database is swamped."


@pytest.fixture
def allowed(world):
    Team.objects.update(allow_break_glass=True)


def changed(world, **change):
    """A consumer's first revision, after a second one was approved."""
    consumer = world.approved()
    world.approve(world.revise(consumer, **change or {"concurrency": 2}))
    return consumer.revisions.get(number=1)


def return_now(world, user, revision, reason=WHY):
    return world.api(user).post(f"/api/v1/revisions/{revision.pk}/return-now/", {"reason": reason})


def in_force(revision):
    revision.consumer.refresh_from_db()
    return revision.consumer.approved


def test_it_is_off_until_the_teams_administrator_allows_it(world):
    first = changed(world)
    assert "does not allow" in errors(return_now(world, world.on_call, first))[None]
    change = {"allow_break_glass": True}
    for user in (world.reviewer, world.outsider, world.on_call):
        assert world.api(user).patch("/api/v1/teams/payments/", change).status_code == 403
        world.browser(user).post("/people/teams/payments/break-glass/", {"allow": "yes"})
    assert not Team.objects.filter(allow_break_glass=True).exists()
    world.browser(world.outsider).post("/people/teams/search/break-glass/", {"allow": "yes"})
    event = AuditEvent.objects.get(action="team.changed")
    assert (event.subject, event.details["allow_break_glass"]["after"]) == ("search", True)


def test_on_call_returns_to_a_revision_which_stays_flagged_until_reviewed(world, allowed):
    first = changed(world)
    browser, url = world.browser(world.on_call), f"{first.get_absolute_url()}return/"
    assert url in browser.get(first.get_absolute_url()).text
    assert "Say why this cannot wait" in browser.post(url, {"reason": " "}, follow=True).text
    assert first.consumer.revisions.count() == 2
    assert "Unreviewed" in browser.post(url, {"reason": WHY}, follow=True).text
    third = in_force(first)
    assert (third.number, third.definition) == (3, first.definition)
    event = AuditEvent.objects.filter(action="revision.approved").latest("position")
    assert (event.actor, event.reason, event.details["broke_glass"]) == ("on-call", WHY, True)
    assert return_now(world, world.on_call, first).status_code == 409

    for user in (world.auditor, world.reviewer):
        assert waiting_for(world, user) == [third.approval_id]
    assert "Unreviewed break-glass</h2>" in world.browser(world.auditor).get("/approvals/").text
    for user in (world.on_call, world.owner, world.outsider, world.auditor):
        assert decide(world, user, third, "review", comment="Fine").status_code == 403
    assert decide(world, world.reviewer, third, "review").status_code == 400
    assert "Reviewed by" in press(world, world.reviewer, third, "review", comment="Fine").text
    assert decide(world, world.admin, third, "review", comment="Again").status_code == 409
    assert waiting_for(world, world.auditor) == []
    assert AuditEvent.objects.get(action="break-glass.reviewed").reason == "Fine"


def test_a_release_that_adds_a_key_voids_neither_a_request_nor_a_return(
    world, allowed, monkeypatch
):
    first = changed(world)
    waiting, as_data = world.revise(world.approved(), concurrency=3), Definition.as_data
    monkeypatch.setattr(Definition, "as_data", lambda self: as_data(self) | {"description": ""})
    assert decide(world, world.reviewer, waiting, "approve").status_code == 200
    assert return_now(world, world.on_call, first).status_code == 201


def test_nobody_reviews_their_own_use(world, allowed):
    first = changed(world)
    return_now(world, world.admin, first)
    third = in_force(first)
    assert decide(world, world.admin, third, "review", comment="Fine").status_code == 403
    with refused_by("someone_else_reviews"):
        BreakGlassReview.objects.create(approval=third.approval, reviewed_by=world.admin)


def test_a_return_takes_the_place_of_what_waits_and_only_operators_make_one(world, allowed):
    first = changed(world)
    draft = world.revise(first.consumer, concurrency=3)
    for user in (world.viewer, world.outsider, world.auditor):
        assert return_now(world, user, first).status_code == 403
    assert return_now(world, world.on_call, first).json()["approval"]["broke_glass"]
    assert state_of(draft) == "withdrawn"


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ({"mask": ["card"]}, "would uncover card"),
        ({"showOnly": ["id"]}, "every unlisted field"),
        ({"errorHandling": {"dltOwner": "search"}}, "who owns the dead letters"),
    ],
)
def test_a_return_shows_no_payload_to_anyone_new(world, allowed, change, refusal):
    first = changed(world, **change)
    assert refusal in errors(return_now(world, world.on_call, first))[None]
    again = registry.propose_again(actor=world.owner, revision=first)
    assert refusal in errors(decide(world, world.owner, again, "break-glass", reason=WHY))[None]
    assert in_force(first).number == 2


def test_a_return_does_not_undo_a_handover(world, allowed):
    consumer = world.approved()
    first = consumer.approved
    handed = first.definition.model_copy(
        update={"owner": first.definition.owner.model_copy(update={"team": "search"})}
    )
    second = registry.revise(actor=world.reviewer, consumer=consumer, definition=handed)
    decide(world, world.outsider, second)
    assert "change the owner" in errors(return_now(world, world.on_call, first))[None]


def test_what_was_approved_is_what_runs_new_content_never_passes_by_break_glass(world, allowed):
    draft = world.revise(world.approved(), concurrency=2)
    response = decide(world, world.owner, draft, "break-glass", reason=WHY)
    assert "approved before" in errors(response)[None]
    assert "approved before" in errors(return_now(world, world.on_call, draft))[None]
    with refused_by("break_glass_replays_or_returns"):
        force(draft, world.owner)


def test_only_the_requester_breaks_it_in_time_and_past_no_consent(world, allowed):
    again = registry.propose_again(actor=world.owner, revision=changed(world))
    assert decide(world, world.on_call, again, "break-glass", reason=WHY).status_code == 403
    consents.require(again.approval, world.other_team, "It reads these too.")
    page = press(world, world.owner, again, "break-glass", reason=WHY).text
    assert "It waits for search to agree" in page
    with refused_by("consents_come_first"):
        force(again, world.owner)
    run_out(again)
    assert "expired" in errors(decide(world, world.owner, again, "break-glass", reason=WHY))[None]
    assert state_of(again) == "pending"


def test_the_database_wants_leave_the_requester_and_a_reason(world):
    again = registry.propose_again(actor=world.owner, revision=changed(world))
    with refused_by("break_glass_needs_leave"):
        force(again, world.owner)
    Team.objects.update(allow_break_glass=True)
    for user, comment in ((world.on_call, WHY), (world.owner, " ")):
        with refused_by("requester_breaks_glass_with_a_reason"):
            force(again, user, comment)
    assert decide(world, world.owner, again, "break-glass", reason=WHY).json()["broke_glass"]


def force(subject, user, comment=WHY):
    row = Approval.objects.filter(pk=subject.approval_id)
    row.update(state="approved", decided_by=user, broke_glass=True, comment=comment)
