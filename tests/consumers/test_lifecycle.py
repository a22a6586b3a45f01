from unittest.mock import Mock

import pytest
from django.core.exceptions import PermissionDenied

from consumers import control
from consumers.lag.readings import Reading
from consumers.models import Consumer, Group
from controlplane.approvals.services import approve
from tests.consumers.test_pauses import pause
from tests.controlplane.world import errors
from tests.dlq.letters import store
from towpath.errors import SetupError
from towpath.runtime.control import ControlFollower
from towpath.runtime.topic_watch import TopicWatch


def post(world, user, consumer, deed, **body):
    return world.api(user).post(f"/api/v1/consumers/{consumer}/{deed}/", {"reason": "Why", **body})


def names(world, query):
    listed = world.api(world.viewer).get(f"/api/v1/consumers/?{query}").json()["results"]
    return sorted(consumer["name"] for consumer in listed)


def held_by(owner):
    return [Reading(topic="orders", partition=0, owner=owner, committed=1, end=1)]


@pytest.mark.parametrize("state", ["approved", "register"])
def test_a_handover_takes_an_approver_on_each_side(world, state):
    consumer = getattr(world, state)()
    for user in (world.owner, world.outsider):
        assert post(world, user, consumer, "hand-over", team="search").status_code == 403
    with pytest.raises(PermissionDenied):
        world.revise(consumer, owner={"team": "search"})

    shown = post(world, world.reviewer, consumer, "hand-over", team="search").json()
    assert (shown["team"], shown["approval"]["team"]) == ("payments", "search")
    assert "hands it to search" in world.browser(world.viewer).get(f"/consumers/{consumer}/").text
    consumer.refresh_from_db()
    for user in (world.reviewer, world._person("second", world.team, "approve")):
        with pytest.raises(PermissionDenied):
            approve(actor=user, approval=consumer.latest.approval)
    approve(actor=world.outsider, approval=consumer.latest.approval)
    assert Consumer.objects.get().team == world.other_team


def test_retiring_frees_the_group_and_keeps_dead_letters_and_history(world):
    consumer = world.approved(name="old")
    letter, reporter = store(consumer), world.reporter(consumer)
    pause(world, consumer)
    waiting = world.revise(consumer, concurrency=2).approval
    assert post(world, world.outsider, consumer, "retire").status_code == 403
    assert "no fresh reading" in errors(post(world, world.owner, consumer, "retire"))[None]
    world.observe(consumer, held_by("one"))
    assert "Stop it first" in errors(post(world, world.owner, consumer, "retire"))[None]
    world.observe(consumer, held_by(None))
    Group.objects.update(is_listed=True)

    browser, api = world.browser(world.owner), world.api(world.viewer)
    browser.post("/consumers/old/ownership/", {"deed": "retire", "reason": "Superseded"})

    assert "Superseded" in browser.get("/consumers/old/").text
    assert (names(world, ""), names(world, "show=retired")) == ([], ["old"])
    assert api.get("/api/v1/consumers/old/").json()["status"]["state"] == "retired"
    assert len(api.get("/api/v1/groups/?unowned=true").json()["results"]) == 1
    assert api.get(f"/api/v1/dead-letters/{letter.pk}/").json()["state"] == "open"
    events = api.get("/api/v1/audit-events/?consumer=old").json()["results"]
    assert (events[0]["action"], events[-1]["action"]) == (
        "consumer.retired",
        "consumer.registered",
    )
    waiting.refresh_from_db()
    assert waiting.state == "withdrawn"
    assert world.report(consumer, client=reporter).status_code == 401
    assert post(world, world.reviewer, consumer, "hand-over", team="search").status_code == 409
    assert world.register(name="new", groupId="old").group == consumer.group


def test_no_instance_of_a_retired_consumer_starts(kafka_world, kafka):
    world, connection = kafka_world, {"bootstrap.servers": kafka.bootstrap}
    consumer = world.approved()
    control.publish(consumer)
    world.observe(consumer, held_by(None))
    post(world, world.owner, consumer, "retire")
    control.publish(Consumer.objects.get())

    follower = ControlFollower(consumer.name, connection, TopicWatch(connection), Mock())
    with pytest.raises(SetupError, match="was retired"):
        follower.catch_up()
    follower.close()
    assert follower.latest().pauses[0].covers("orders", 0)


@pytest.mark.parametrize("words", ["INVOICE", "sales.eu", "billing-v2", "vat", "payments+vat"])
def test_a_consumer_is_found_by_name_topic_group_team_or_description(world, words):
    world.register(name="invoices", topics=["sales.eu"], groupId="billing-v2", description="VAT")
    world.register(name="other")
    assert names(world, f"search={words}") == ["invoices"]
