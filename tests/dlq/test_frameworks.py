"""Dead letters that the real frameworks write, from their topic to their original."""

from contextlib import closing

import pytest

from controlplane.stack.processes import Launcher
from dlq.formats.copies import unwrapped
from dlq.originals import differences, unfit
from tests.dlq.letters import ingest
from tests.dlq.originals import fetch_originals
from tests.support import java, unique
from tests.support.java import apache
from tests.support.java.spring import SpringConsumer

WRITTEN_AT = 1_790_000_000_123
HEADERS = [("tenant", b"north"), ("__TypeId__", b"shop.OrderPlaced")]
ORDER = b'{"id": "o-1", "amount": 1250, "coupon": "SPRING"}'
GARBAGE = b"{not json \xff"


@pytest.fixture
def launcher(tmp_path):
    with closing(Launcher(tmp_path)) as launcher:
        yield launcher


@pytest.fixture(scope="module")
def spring(kafka, tmp_path_factory):
    with closing(Launcher(tmp_path_factory.mktemp("spring"))) as launcher:
        yield SpringConsumer(kafka, launcher)


def send(kafka, topic, *values):
    common = {"key": b"o-1", "headers": HEADERS, "partition": 1, "timestamp": WRITTEN_AT}
    kafka.produce(topic, [{"value": value, **common} for value in values])


def lasting_topic(kafka):
    """Connect and Streams give a dead letter its source's timestamp, which is old here."""
    return kafka.create_topic(partitions=2, retention_ms=-1)


def triage(world, topic, group, dead_letter_topic, total):
    handling = {"dltTopic": dead_letter_topic}
    world.approved(mode="observed", topics=[topic], groupId=group, errorHandling=handling)
    ingest(world, total)
    return sorted(fetch_originals(world), key=lambda letter: letter.origin_offset)


def origin(letter):
    return letter.origin_topic, letter.origin_partition, letter.origin_offset


def content(record):
    return record.key, record.value, record.headers


@pytest.mark.parametrize(
    ("mode", "format", "attempts"),
    [("recoverer", "spring", None), ("retryable", "spring-retryable", 3)],
)
def test_spring_drops_a_field_and_quotes_bytes_and_the_originals_are_kept(
    kafka_world, kafka, spring, mode, format, attempts
):
    topic, group, dead = spring.topics[mode], spring.groups[mode], spring.dead_letter_topics[mode]
    send(kafka, topic, ORDER, GARBAGE)
    java.await_records(kafka, spring.process, dead, 2)
    order, garbage = triage(kafka_world, topic, group, dead, 2)

    assert (order.format, origin(order), order.attempts) == (format, (topic, 1, 0), attempts)
    assert order.error_class == "java.lang.IllegalStateException"
    assert "No price for order o-1" in order.failure.stamp.error_traceback
    assert order.failure.is_of_group(group)
    assert order.record.value == b'{"id":"o-1","amount":1250}'
    assert content(order.failed_record) == (b"o-1", ORDER, HEADERS)
    assert order.original.timestamp == WRITTEN_AT
    assert [str(each) for each in differences(order.record, order.original)] == [
        "The value's field coupon is missing from the copy.",
        "The header __TypeId__ differs in the copy.",
    ]

    assert (garbage.format, origin(garbage)) == (format, (topic, 1, 1))
    assert garbage.reason == "undecodable"
    assert garbage.record.value == b'"e25vdCBqc29uIP8="'
    assert content(garbage.failed_record) == (b"o-1", GARBAGE, HEADERS)
    assert content(unwrapped(garbage.record, garbage.failure)) == (b"o-1", GARBAGE, HEADERS[:1])
    assert (order.is_whole, garbage.is_whole) == (True, True)


def test_a_fixed_spring_consumer_gets_the_field_only_from_the_original(kafka, spring):
    topic, copy = spring.topics["recoverer"], b'{"id":"o-1","amount":1250}'
    with spring.fixed():
        send(kafka, topic, copy, ORDER)
        spring.process.wait_until(lambda: len(spring.accepted("recoverer")) == 2)
    assert [order["coupon"] for order in spring.accepted("recoverer")] == [None, "SPRING"]


def test_connect_keeps_the_bytes_and_names_its_connector(kafka_world, kafka, launcher):
    topic, dead, name = lasting_topic(kafka), lasting_topic(kafka), unique("sink")
    send(kafka, topic, ORDER, GARBAGE)
    java.await_records(kafka, apache.start_sink(kafka, launcher, name, topic, dead), dead, 1)
    [letter] = triage(kafka_world, topic, f"connect-{name}", dead, 1)

    stamp = letter.failure.stamp
    assert (letter.format, origin(letter), letter.source) == ("connect", (topic, 1, 1), "copy")
    assert stamp.error_class == "org.apache.kafka.connect.errors.DataException"
    assert stamp.error_message.startswith("Converting byte[] to Kafka Connect data failed")
    assert letter.error_class == "com.fasterxml.jackson.core.JsonParseException"
    assert (letter.reason, stamp.group) == ("undecodable", f"connect-{name}")
    assert content(letter.failed_record) == (b"o-1", GARBAGE, HEADERS)


def test_streams_keeps_the_bytes_and_a_share_group_s_are_fetched(kafka_world, kafka, launcher):
    topic = lasting_topic(kafka)
    send(kafka, topic, ORDER)
    process = apache.start_rejecters(kafka, launcher, topic)
    for total, group in enumerate((f"{topic}-streams", f"{topic}-share"), start=1):
        java.await_records(kafka, process, f"dlq.{group}", 1)
        letters = triage(kafka_world, topic, group, f"dlq.{group}", total)
    streams, share = letters

    assert (streams.format, streams.source) == ("streams", "copy")
    assert streams.error_class == "java.lang.IllegalStateException"
    assert streams.failure.stamp.error_message == "No price for o-1"
    assert (share.format, share.source, share.record.value) == ("share-group", "fetched", None)
    assert (share.attempts, share.failure.stamp.group) == (1, f"{topic}-share")
    for letter in letters:
        assert (origin(letter), unfit(letter)) == ((topic, 1, 0), None)
        assert content(letter.failed_record) == (b"o-1", ORDER, HEADERS)
