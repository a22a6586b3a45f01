from contextlib import closing
from unittest.mock import patch

import pytest
from django.db import DatabaseError

from consumers.models import Consumer
from dlq.ingest.duty import Ingest
from dlq.models import DeadLetter
from tests.dlq.letters import ingest, stamp
from tests.support import until
from tests.support.raw_producer import append_with_header_name


@pytest.fixture
def world(kafka_world):
    return kafka_world


@pytest.fixture
def topic(world, kafka):
    topic = kafka.create_topic()
    world.approved(errorHandling={"dltTopic": topic})
    return topic


def values(*texts):
    return [{"value": text} for text in texts]


def test_each_record_is_stored_once_through_a_failed_write_and_two_watchers(world, kafka, topic):
    kafka.produce(topic, values(b"1", b"2"))
    failing = patch("dlq.states.add_open", side_effect=DatabaseError)
    with failing, pytest.raises(DatabaseError):
        ingest(world, 2)
    with closing(Ingest(world.cluster)) as one, closing(Ingest(world.cluster)) as other:
        one._follow(one._wanted())
        other._follow(other._wanted())
        until(lambda: one.step() or DeadLetter.objects.count() == 2)
        kafka.produce(topic, values(b"3"))
        until(lambda: other.step() or DeadLetter.objects.count() >= 3)
    assert [letter.record.value for letter in ingest(world, 3)] == [b"1", b"2", b"3"]
    assert Consumer.objects.get().open_dead_letters == 3


def test_a_topic_that_is_made_again_is_read_from_its_start(world, kafka, topic):
    kafka.produce(topic, values(b"old"))
    with closing(Ingest(world.cluster)) as duty:
        until(lambda: duty.step() or DeadLetter.objects.exists())
        kafka.admin.delete_topics([topic])[topic].result()
        until(lambda: topic not in kafka.admin.list_topics(timeout=10).topics)
        kafka.produce(kafka.create_topic(topic), values(b"new", b"newer"))
        until(lambda: duty.step() or DeadLetter.objects.count() >= 3)
    assert [letter.record.value for letter in ingest(world, 3)] == [b"old", b"new", b"newer"]


def test_our_headers_are_read_and_other_records_are_listed_as_unknown(world, kafka, topic):
    headers = stamp(error_class="Odd\x00Error", error_message="Why", origin_partition=10**17)
    kafka.produce(topic, [{"value": b"{}", "headers": headers}, {"value": b"{}"}])
    ours, other = ingest(world, 2)
    assert (ours.format, ours.error_class) == ("towpath", "Odd\ufffdError")
    assert (ours.glance.error_message, ours.origin_offset) == ("Why", 7)
    assert (other.format, other.is_whole) == ("unknown", True)


@pytest.mark.parametrize(("missing", "words"), [("all", "too large"), ("headers", "are missing")])
def test_a_partial_copy_says_so_and_is_never_replayed(world, kafka, topic, missing, words):
    kafka.produce(topic, [{"value": None, "headers": stamp(not_copied=missing)}])
    [letter] = ingest(world, 1)
    page = world.browser(world.on_call).get(letter.get_absolute_url())
    assert words in page.text
    assert page.context["replay_refusal"]
    for choice in ({"dead_letters": [letter.pk]}, {"filter": {}}):
        body = {"consumer": letter.consumer.name, "reason": "Fixed", **choice}
        answer = world.api(world.on_call).post("/api/v1/replays/", body, format="json")
        assert answer.status_code == 409


def test_a_topic_is_not_read_before_approval(world, kafka, topic):
    unapproved = kafka.create_topic()
    world.register(errorHandling={"dltTopic": unapproved})
    with closing(Ingest(world.cluster)) as duty:
        assert list(duty._wanted()) == [topic]


def test_a_header_name_that_is_not_utf_8_does_not_stop_ingest(world, kafka, topic):
    append_with_header_name(kafka, topic, b"\xff\xfe", copies=200)
    kafka.produce(topic, values(b"after"))
    *damaged, after = ingest(world, 201)
    assert {(letter.record.value, letter.is_whole) for letter in damaged} == {(b"value", False)}
    assert after.is_whole
