import json

import pytest

from controlplane.accounts.models import Team
from controlplane.alerts import deliveries
from controlplane.alerts.models import Channel, Delivery
from controlplane.approvals import consents, tasks
from controlplane.encryption import seal
from tests.controlplane.approvals.steps import decide, run_out
from tests.controlplane.world import run_jobs

PRIVATE = "card 4111"


@pytest.fixture
def told(world, hook):
    """Call it for the events that each channel's owner was sent since the last call."""
    shared = {"service": "Webhook", "sealed_url": seal(hook.url.encode()), "allow_private": True}
    for team in (world.team, world.other_team):
        Channel.objects.create(name=team.name, team=team, **shared)
    for person in (world.owner, world.reviewer, world.viewer, world.admin):
        Channel.objects.create(name=person.username, person=person, **shared)

    def since_last():
        deliveries.announce()
        events = {}
        for delivery in Delivery.objects.filter(delivered_at=None).order_by("pk"):
            events.setdefault(delivery.channel.name, []).append(delivery.notice.facts["event"])
        while Delivery.objects.filter(delivered_at=None, job__failures=0).exists():
            run_jobs()
        return events

    return since_last


def test_approvers_hear_of_a_request_and_the_requester_of_its_end(world, hook, told):
    body = {"definition": world.data(name="invoicer"), "reason": PRIVATE}
    world.api(world.owner).post("/api/v1/consumers/", body)
    assert told() == {"payments": ["approval-needed"], "reviewer": ["approval-needed"]}
    assert told() == {}
    revision = world.team.consumers.get().latest
    assert hook.got[0]["title"] == "Approval needed: revision of invoicer (staging)"
    assert hook.got[0]["message"].endswith(revision.approval.get_absolute_url())
    decide(world, world.reviewer, revision, "send-back", comment=PRIVATE)
    assert told() == {"payments": ["sent-back"], "owner": ["sent-back"]}
    assert len(hook.got) == 4
    assert PRIVATE not in json.dumps(hook.got)


def test_admins_hear_where_the_team_has_no_other_approver(world, told):
    revision = world.register(actor=world.reviewer).latest
    assert told().keys() == {"payments", "admin"}
    run_out(revision)
    tasks.expire()
    assert told() == {"payments": ["expired"], "reviewer": ["expired"]}


def test_each_party_hears_that_its_consent_is_needed(world, told):
    approval = world.register().latest.approval
    told()
    needed = [consents.require(approval, team, "It reads.") for team in (world.other_team, None)]
    assert told() == {"search": ["consent-needed"], "admin": ["consent-needed"]}
    for consent in needed:
        consents.agree(actor=world.admin, consent=consent)
    assert told() == {key: ["ready-to-approve"] for key in ["payments", "owner", "reviewer"]}


def test_only_break_glass_reaches_a_pager(world):
    pager = Channel.objects.create(name="pager", team=world.team, service="PagerDuty")
    consumer = world.approved()
    world.approve(world.revise(consumer, concurrency=2))
    Team.objects.update(allow_break_glass=True)
    url = f"/api/v1/revisions/{consumer.approved_id}/return-now/"
    world.api(world.on_call).post(url, {"reason": PRIVATE})
    deliveries.announce()
    notice = pager.deliveries.get().notice
    assert notice.title.startswith("Break-glass: revision of")
    assert PRIVATE not in notice.prose
