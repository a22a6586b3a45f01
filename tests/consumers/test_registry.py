import pytest

from consumers.models import Consumer
from tests.controlplane.world import errors
from towpath import files


def register(world, user=None, **settings):
    body = {"definition": world.data(**settings)}
    return world.api(user or world.owner).post("/api/v1/consumers/", body)


def test_only_the_teams_operators_register(world):
    for user in (world.viewer, world.outsider, world.on_call, world.auditor):
        assert register(world, user).status_code == 403
    assert register(world).json()["status"]["state"] == "in-review"


@pytest.mark.parametrize(
    ("settings", "path"),
    [
        ({"errorHandling": {"maxAttempts": 0}}, "errorHandling.maxAttempts"),
        ({"errorHandling": {"dltOwner": "nobody"}}, "errorHandling.dltOwner"),
        ({"topics": ["no spaces"]}, "topics"),
        ({"grupId": "typo"}, "grupId"),
        ({"cluster": "unknown"}, "cluster"),
        ({"mode": "observed", "topics": []}, "topics"),
        ({"mode": "observed", "groupId": ""}, "groupId"),
        ({"name": "apply"}, "name"),
        ({"owner": {}}, "owner.team"),
        ({"name": "taken", "groupId": "new"}, "name"),
        ({"groupId": "taken"}, "groupId"),
        ({"errorHandling": {"dltTopic": "taken.dlt"}}, "errorHandling.dltTopic"),
        ({"topics": ["a"], "errorHandling": {"dltTopic": "orders"}}, "errorHandling.dltTopic"),
        ({"errorHandling": {"dltTopic": "orders"}}, "non_field_errors"),
    ],
)
def test_a_bad_definition_is_refused_at_its_path(world, settings, path):
    world.register(name="taken")
    assert list(errors(register(world, **settings))) == [path]
    assert Consumer.objects.count() == 1


def test_a_blocking_review_cannot_be_approved_until_it_is_fixed(world):
    consumer = world.register(effect="external")
    approve = f"/api/v1/approvals/{consumer.latest.approval_id}/approve/"
    assert "1 blocking item" in errors(world.api(world.admin).post(approve))[None]
    world.approve(world.revise(consumer, idempotency={"strategy": "natural"}))
    assert Consumer.objects.get().approved.number == 2


def test_a_revision_changes_nothing_until_it_is_approved(world):
    consumer = world.approved(groupId="old")
    revision = world.revise(consumer, groupId="new")
    consumer = Consumer.objects.get()
    assert consumer.group.name == "old"
    assert [register(world, groupId=name).status_code for name in ("old", "new")] == [400, 400]

    world.approve(revision)
    consumer = Consumer.objects.get()
    assert consumer.group.name == "new"
    assert register(world, groupId="old").status_code == 201


def propose(world, user, consumer, base=None, **settings):
    body = {"definition": consumer.definition.as_data() | settings}
    body |= {"base": base} if base else {}
    return world.api(user).post(f"/api/v1/consumers/{consumer}/revisions/", body)


def test_two_edits_of_different_settings_are_merged(world):
    consumer = world.approved(mask=["old", "kept"])
    propose(world, world.reviewer, consumer, 1, concurrency=2, mask=["kept", "theirs"])
    merged = propose(world, world.owner, consumer, 1, instances=3, mask=["old", "kept", "mine"])
    definition = merged.json()["definition"]
    assert (definition["concurrency"], definition["instances"]) == (2, 3)
    assert definition["mask"] == ["kept", "theirs", "mine"]

    approve = f"/api/v1/approvals/{merged.json()['approval']['id']}/approve/"
    assert "of yours" in errors(world.api(world.reviewer).post(approve))[None]
    assert world.api(world.admin).post(approve).status_code == 200


def test_what_was_turned_down_meanwhile_is_not_merged_in(world):
    consumer = world.approved()
    approval = propose(world, world.owner, consumer, 1, concurrency=2).json()["approval"]
    send_back = f"/api/v1/approvals/{approval['id']}/send-back/"
    world.api(world.reviewer).post(send_back, {"comment": "No"})
    definition = propose(world, world.admin, consumer, 1, instances=3).json()["definition"]
    assert (definition["concurrency"], definition["instances"]) == (1, 3)


def test_two_edits_of_one_setting_are_refused_with_both_values(world):
    consumer = world.approved()
    propose(world, world.reviewer, consumer, 1, concurrency=2)
    refused = propose(world, world.owner, consumer, 1, concurrency=3)
    assert "concurrency is 2 there and 3 here" in errors(refused)[None]
    assert propose(world, world.owner, consumer, 2, concurrency=3).status_code == 201


def test_a_proposal_never_drops_someone_elses_waiting_change(world):
    consumer = world.approved()
    propose(world, world.reviewer, consumer, concurrency=2)
    for instances in (3, 4):
        refused = propose(world, world.owner, consumer, instances=instances)
        assert "concurrency (by reviewer)" in errors(refused)[None]
        assert propose(world, world.owner, consumer, instances=instances, concurrency=2).json()[
            "id"
        ]


def test_an_old_revision_is_proposed_again(world):
    consumer = world.approved(groupId="old")
    first = consumer.approved
    world.approve(world.revise(consumer, groupId="new"))
    url = f"/api/v1/revisions/{first.pk}/propose-again/"
    assert world.api(world.viewer).post(url).status_code == 403

    browser = world.browser(world.owner)
    shown = browser.post(f"{first.get_absolute_url()}again/", follow=True)
    assert shown.context["revision"].definition == first.definition
    assert "A new group has no offsets" in shown.text
    assert Consumer.objects.get().approved.number == 2
    rows = browser.get(f"/consumers/{consumer}/revisions/").context["rows"]
    assert [(row.number, len(changes)) for row, changes in rows] == [(3, 1), (2, 1), (1, 0)]


def test_a_revision_exports_as_markdown_and_as_yaml_that_reads_back(world, client):
    revision = world.approved(mode="observed", client="spring").approved
    api, url = world.api(world.auditor), f"/api/v1/revisions/{revision.pk}"
    assert "approved by reviewer" in api.get(f"{url}/markdown/").text
    assert list(files.read_text(api.get(f"{url}/yaml/").text).definitions) == [revision.definition]
    assert client.get("/api/v1/definition-schema/").json() == files.json_schema()
