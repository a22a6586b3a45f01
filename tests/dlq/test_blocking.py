"""The record behind a problem, from a real broker."""

from base64 import b64decode
from contextlib import closing

from consumers.models import Consumer
from dlq.blocking.fetching import Fetcher
from dlq.blocking.models import BlockingRecord
from tests.consumers.test_problems import problem
from tests.controlplane.conftest import kafka_world

__all__ = ["kafka_world"]

RECORD = {"key": "order-7", "value": '{"card": "4111222233334444", "note": "<b>late</b>"}'}


def fetch(world):
    with closing(Fetcher(world.cluster)) as fetcher:
        fetcher.step()


def blocked(world, kafka, offset=1, **settings):
    topic = kafka.create_topic(partitions=1)
    kafka.produce(topic, [{"value": "{}"}, RECORD | {"headers": [("seen", "4111222233334444")]}])
    consumer = world.approved(topics=[topic], **settings)
    world.report(consumer, problems=[problem("stuck", topic=topic, partition=0, offset=offset)])
    fetch(world)
    return consumer, f"/consumers/{consumer}/skip/{topic}/0/{offset}/record/"


def test_payloads_stay_private_a_blocking_record_is_masked_sealed_and_dropped(kafka_world, kafka):
    world = kafka_world
    consumer, url = blocked(world, kafka, mask=["card"])
    row = BlockingRecord.objects.get()
    assert b"late" not in bytes(row.sealed_record)

    page = world.browser(world.on_call).get(url).text
    assert ["order-7" in page, "&lt;b&gt;late" in page, "4111" in page] == [True, True, False]
    assert "order-7" not in world.browser(world.outsider).get(url).text
    resource = f"/api/v1/blocking-records/{row.pk}/"
    content = world.api(world.on_call).get(resource).json()["content"]
    assert b64decode(content["value"]) == b'{"card":"[masked]","note":"<b>late</b>"}'
    assert world.api(world.outsider).get(resource).json()["content"] is None

    world.report(consumer, 2)
    fetch(world)
    assert not BlockingRecord.objects.exists()


def test_no_other_record_stands_in_for_one_that_is_gone(kafka_world, kafka):
    _, url = blocked(kafka_world, kafka, offset=9)
    assert "no longer has this record" in kafka_world.browser(kafka_world.on_call).get(url).text


def test_a_report_is_no_way_to_read_a_topic_that_nobody_approved(kafka_world, kafka):
    blocked(kafka_world, kafka)
    assert BlockingRecord.objects.exists()
    Consumer.objects.update(approved=None)
    fetch(kafka_world)
    assert not BlockingRecord.objects.exists()
