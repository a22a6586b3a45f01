import pytest

from consumers.models import Consumer, Revision
from controlplane.approvals import services as approvals
from controlplane.audit.models import AuditEvent
from tests.controlplane.world import errors


@pytest.fixture
def apply(world):
    api = world.api(world.owner)

    def applying(*definitions, **options):
        return api.post("/api/v1/consumers/apply/", {"definitions": definitions, **options})

    return applying


def outcomes(response):
    return [(result["result"], result["revision"]) for result in response.json()["results"]]


def test_each_definition_is_registered_proposed_or_left(world, apply):
    world.approved(name="same")
    world.approved(name="moved")
    unsafe = world.data(effect="external")
    response = apply(world.data(name="same"), world.data(name="moved", groupId="new"), unsafe)
    assert outcomes(response) == [("unchanged", 1), ("proposed", 2), ("registered", 1)]
    _, moved, new = response.json()["results"]
    assert [(c["path"], c["after"], bool(c["risk"])) for c in moved["changes"]] == [
        ("groupId", "new", True)
    ]
    assert "no idempotency" in new["blocking"][0]


@pytest.mark.parametrize("since", ["waiting", "approved", "sent back", "built on"])
def test_applying_an_unchanged_file_changes_nothing(world, apply, since):
    data = world.data(mode="observed", client="spring")
    apply(data)
    revision = Revision.objects.get()
    if since == "approved":
        world.approve(revision)
    elif since == "sent back":
        approvals.send_back(actor=world.reviewer, approval=revision.approval, comment="No")
    elif since == "built on":
        body = {"definition": data | {"instances": 2}}
        world.api(world.admin).post(f"/api/v1/consumers/{data['name']}/revisions/", body)
    before = Revision.objects.count(), AuditEvent.objects.count()
    assert outcomes(apply(data)) == [("unchanged", 1)]
    assert (Revision.objects.count(), AuditEvent.objects.count()) == before


def test_one_refusal_or_a_dry_run_saves_nothing(world, apply):
    good, events = world.data(name="good"), AuditEvent.objects.count()
    assert list(errors(apply(good, world.data(groupId="good")))) == ["definitions.1.groupId"]
    assert list(errors(apply(good, good))) == ["definitions.1.name"]
    assert apply(good, world.data(owner={"team": "search"})).status_code == 403
    assert outcomes(apply(good, dry_run=True)) == [("registered", 1)]
    assert not Consumer.objects.exists()
    added = AuditEvent.objects.filter(position__gt=events)
    assert [event.action for event in added] == ["request.refused"]


def test_a_review_saves_nothing(world):
    body = {"definition": world.data(ackMode="auto")}
    answer = world.api(world.viewer).post("/api/v1/consumers/review/", body).json()
    assert answer["review"][0]["status"] == "blocking"
    assert answer["crash_table"][0]["outcome"] == "loss"
    assert not Consumer.objects.exists()


def test_an_answer_to_no_rule_is_refused_since_its_export_would_not_import(world, apply):
    response = apply(world.data(answers={"thread-safty": "Yes"}))
    assert list(errors(response)) == ["definitions.0.answers.thread-safty"]
