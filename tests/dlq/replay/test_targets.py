import pytest
from django.core.exceptions import ValidationError

from controlplane.approvals import consents
from controlplane.clusters.models import Cluster
from dlq import tasks
from tests.controlplane.world import errors
from tests.dlq.letters import store
from tests.dlq.replay.asking import (
    approve,
    asked,
    observed,
    planned,
    post,
    preview,
    reading,
    warnings,
)


def parties(replay):
    return [consent.party for consent in replay.approval.consents.all()]


def agree(world, replay):
    for consent in replay.approval.consents.filter(state="pending"):
        consents.agree(actor=world.admin, consent=consent)


@pytest.mark.parametrize("topic", ["orders", "towpath.control", "mailer.dlt", "other.replay"])
def test_a_managed_consumer_takes_only_its_replay_topic(world, topic):
    store(consumer := world.approved(name="mailer"))
    assert "only to mailer.replay" in errors(post(world, consumer, target=topic))["target"]


def test_origin_headers_cannot_choose_where_a_record_goes(world):
    consumer = observed(world)
    Cluster.objects.update(topics={"orders": 2})
    own, unknown = store(consumer), store(consumer, origin_topic="", origin_partition=None)
    store(consumer, origin_topic="salaries")
    store(consumer, origin_partition=2)
    assert "only to orders" in errors(post(world, consumer, target="salaries"))["target"]
    assert "Of unknown partition: 1 of 2" in warnings(world, consumer)
    replay = asked(world, consumer)
    assert (replay.target, replay.to_origin) == ("orders", True)
    assert set(planned(replay)) == {own.pk, unknown.pk}


def test_with_several_sources_an_unknown_origin_goes_only_where_someone_says(world):
    consumer = observed(world, topics=["orders", "refunds"])
    refund, unknown = (store(consumer, origin_topic=topic) for topic in ("refunds", ""))
    likeliest = asked(world, consumer)
    assert (likeliest.target, planned(likeliest)) == ("refunds", [refund.pk])
    assert planned(asked(world, consumer, target="orders")) == [unknown.pk]


def test_a_topic_counts_only_once_approved_and_only_until_it_is_dropped(world):
    store(consumer := observed(world))
    replay = asked(world, consumer)
    world.revise(consumer, topics=["refunds"])
    assert "only to orders" in errors(post(world, consumer, target="refunds"))["target"]
    consumer.refresh_from_db()
    world.approve(consumer.latest)
    assert "no longer a topic" in errors(approve(world, replay))[None]


def test_a_named_topic_must_be_read_by_the_consumer_and_others_must_agree(world):
    store(consumer := observed(world, replay={"topic": "again"}))
    assert "does not read again" in errors(post(world, consumer))[None]
    reading(world, consumer.group.name, "orders", "again")
    reading(world, "lake", "orders")
    assert preview(world, consumer)["plan"]["receivers"] == []
    world.approved(topics=["again"])
    replay = asked(world, consumer)
    assert (replay.target, replay.to_origin, parties(replay)) == ("again", False, ["payments"])


@pytest.mark.parametrize(
    "topic", ["searches", "index.replay", "index.dlt", "shared", "towpath.control"]
)
def test_a_definition_cannot_name_what_is_another_s(world, topic):
    world.approved(name="index", topics=["searches"])
    observed(world, errorHandling={"dltTopic": "shared"})
    with pytest.raises((ValidationError, ValueError), match=topic):
        observed(world, replay={"topic": topic})


@pytest.mark.parametrize("topic", ["index.replay", "legacy.DLT", "__consumer_offsets"])
def test_reading_a_dead_letter_or_internal_topic_is_no_way_to_write_to_it(world, topic):
    world.approved(name="index")
    store(consumer := observed(world, topics=[topic]), origin_topic=topic)
    assert errors(post(world, consumer))[None].startswith(topic)


def test_those_whom_a_repeat_could_harm_must_agree_and_the_harmless_need_not(world):
    store(consumer := observed(world))
    world.approved(name="safe", effect="database", idempotency={"strategy": "inbox"})
    world.approved(name="viewer")
    harmed = observed(world, name="harmed", effect="external")
    type(harmed).objects.filter(pk=harmed.pk).update(team=world.other_team)
    world.register(name="unchecked", mode="observed")
    for name in ("unchecked", "unowned"):
        reading(world, name, "orders")
    reading(world, "elsewhere", "refunds")
    found = preview(world, consumer)["plan"]["receivers"]
    assert {each["group"]: each["needs_consent"] for each in found} == {
        **dict.fromkeys(("harmed", "unchecked", "unowned"), True),
        **dict.fromkeys(("safe", "viewer"), False),
    }
    assert "read_uncommitted" in warnings(world, consumer)
    replay = asked(world, consumer)
    assert "waits for search and an admin" in errors(approve(world, replay))[None]
    agree(world, replay)
    assert approve(world, replay).status_code == 200


def test_a_group_that_appears_while_the_plan_waits_is_asked_too(world):
    store(consumer := observed(world))
    replay = asked(world, consumer)
    reading(world, "newcomer", "orders")
    assert "newcomer would receive" in errors(approve(world, replay))[None]
    tasks.ask_newcomers()
    agree(world, replay)
    reading(world, "latecomer", "orders")
    tasks.ask_newcomers()
    assert "did not cover that" in errors(approve(world, replay))[None]
    reading(world, "latecomer", "refunds")
    assert approve(world, replay).status_code == 200


def test_an_admin_must_agree_while_the_groups_are_unknown(world):
    store(consumer := observed(world))
    Cluster.objects.update(groups_listed_at=None)
    assert parties(asked(world, consumer)) == ["an admin"]
