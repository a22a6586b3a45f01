from contextlib import closing
from unittest.mock import patch

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition
from django.utils import timezone

from consumers.adoption.suggestions import dead_letter_topics
from consumers.lag.census import Census
from consumers.lag.groups import Listing
from consumers.lag.sampling import Sampler
from consumers.models import Consumer, Group, LagSample
from consumers.monitor import Monitor
from controlplane.clusters.survey import Survey
from controlplane.clusters.topic_survey import TopicSurvey
from dlq.ingest.duty import Ingest
from tests.support import unique


def commit(kafka, group, topic, offset=0):
    wanted = ConsumerGroupTopicPartitions(group, [TopicPartition(topic, 0, offset)])
    kafka.admin.alter_consumer_group_offsets([wanted])[group].result()


def watch(world, *duties):
    for kind in duties:
        with closing(kind(world.cluster)) as duty:
            duty.step()
    world.cluster.refresh_from_db()


def found(world, name, topics=("orders",)):
    facts = {"committed_topics": list(topics), "is_listed": True, "sampled_at": timezone.now()}
    return Group.objects.create(cluster=world.cluster, name=name, **facts)


def adopt(world, user, *groups, team="payments"):
    return world.api(user).post("/api/v1/groups/adopt/", {"team": team, "groups": groups})


def test_a_spring_group_is_adopted_with_its_retry_groups_and_counted_before_approval(
    kafka_world, kafka
):
    world, name, topic = kafka_world, unique("fraud"), kafka.create_topic()
    api = world.api(world.viewer)
    kafka.produce(topic, [{"value": b"{}"}] * 10)
    commit(kafka, name, topic, 4)
    for hop in ("-retry-200", "-dlt"):
        commit(kafka, name + hop, kafka.create_topic(topic + hop))
    commit(kafka, f"{name}-retry", topic)  # Only its name is that of a hop.
    watch(world, Survey, TopicSurvey, Census)

    listed = api.get(f"/api/v1/groups/?unowned=true&search={name}").json()["results"]
    groups = {group["name"]: group for group in listed}
    assert groups.keys() == {name, f"{name}-retry"}
    assert (groups[name]["lag"], groups[name]["topics"]) == (6, [topic])
    assert groups[name]["retry_groups"] == [f"{name}-dlt", f"{name}-retry-200"]
    assert not LagSample.objects.exists()

    [outcome] = adopt(world, world.owner, {"id": groups[name]["id"]}).json()
    assert outcome == {"group": name, "consumer": name, "refusal": None}
    kafka.produce(f"{topic}-dlt", [{"value": b"secret"}] * 3)
    watch(world, TopicSurvey, Sampler, Monitor)

    shown = api.get(f"/api/v1/consumers/{name}/").json()
    assert (shown["lag"], shown["unread_dead_letters"], shown["status"]["state"]) == (6, 3, "down")
    assert shown["definition"]["client"] == "spring"
    assert [a["kind"] for a in api.get("/api/v1/alerts/").json()["results"]] == ["dead-letters"]
    assert len(api.get(f"/api/v1/groups/?consumer={name}").json()["results"]) == 3
    assert f"{name}-retry-200" in world.browser(world.viewer).get(f"/consumers/{name}/").text
    with closing(Ingest(world.cluster)) as ingest:
        assert ingest._wanted() == {}


def test_only_a_complete_listing_shows_that_a_group_is_gone(kafka_world, kafka):
    world, name = kafka_world, unique("group")
    commit(kafka, name, kafka.create_topic())
    with closing(Census(world.cluster)) as census:
        census.step()
        kafka.admin.delete_consumer_groups([name])[name].result()
        with patch.object(
            census._gauge.groups, "find", return_value=Listing([], is_complete=False)
        ):
            census.step()
        assert Group.objects.get(name=name).is_listed
        census.step()
    assert not Group.objects.get(name=name).is_listed


def test_a_hundred_groups_are_adopted_from_the_page_and_one_refusal_stops_no_other(world):
    groups = [found(world, f"<b>team a/{number}") for number in range(100)]
    idle = found(world, "idle", topics=())
    browser = world.browser(world.owner)
    page = browser.get("/groups/adopt/")
    assert "<b>team" not in page.text + browser.get("/groups/").text
    fields = {field.name: field.initial or "" for field in page.context["form"]}
    picks = [group.pk for group in (*groups, idle)]

    page = browser.post("/groups/adopt/", {**fields, "team": "payments", "pick": picks})

    assert [row[0] for row in page.context["rows"]] == [idle]
    assert "Name the topics" in page.text
    assert Consumer.objects.filter(team=world.team, latest__data__mode="observed").count() == 100
    assert Consumer.objects.get(group=groups[7]).name == "b-team-a-7"


def test_a_group_is_adopted_once_and_only_for_ones_own_team(world):
    group = {"id": found(world, "billing").pk}
    for user in (world.viewer, world.outsider, world.on_call):
        assert adopt(world, user, group).status_code == 403
    first, second = adopt(world, world.owner, group, group).json()
    assert (first["consumer"], second["consumer"]) == ("billing", None)
    [event] = (
        world.api(world.auditor).get("/api/v1/audit-events/?consumer=billing").json()["results"]
    )
    assert (event["action"], event["reason"]) == (
        "consumer.registered",
        "Adopts the group billing.",
    )


@pytest.mark.parametrize(
    ("group", "topic"),
    [
        ("billing", "orders.DLT"),
        ("billing", "orders-dlt"),
        ("billing", "error.orders.billing"),
        ("billing", "dead-letter-topic-orders"),
        ("connect-lake", "dlq-lake"),
    ],
)
def test_a_dead_letter_topic_is_suggested_by_convention_if_it_exists(world, group, topic):
    world.cluster.topics = dict.fromkeys(["orders", "refunds-dlt", topic], 1)
    assert dead_letter_topics(found(world, group)) == [topic]
