"""Each framework's headers, spelt as its source writes them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dlq.formats import read_failure
from dlq.formats.catalog import FORMATS
from dlq.formats.copies import defect, unwrapped
from dlq.records import Record
from tests.dlq.originals import spring, texts
from towpath.wire.headers import Stamp

ENVELOPES = [
    *texts("", ce_id="1", traceparent="00-ab", __TypeId__="Order", spring_json_header_types="{}"),
    *texts("", _watermill_message_uuid="u", __value_schema_id="\x01"),
    ("twice", None),
    ("twice", b""),
]
PLACE = {"topic": "orders", "partition": 2, "offset": 41}
ORIGIN = {f"origin_{name}": value for name, value in PLACE.items()}
ERROR = {"error_class": "app.Boom", "error_message": "No price"}
TRACED = {**ORIGIN, **ERROR, "error_traceback": "at app.Listener"}
SPRING = {**TRACED, "origin_timestamp": 1700}
GROUP = texts("kafka_dlt-original-", **{"consumer-group": "billing"})
SMALLRYE = {**PLACE, "reason": "No price", "exception-class-name": "app.Boom"}
KARAFKA = {**PLACE, "consumer_group": "billing", "attempts": 3}
COUNTED = {**ORIGIN, "group": "billing", "attempts": 3}
CONNECT = {
    **PLACE,
    "connector.name": "billing",
    "stage": "TASK_PUT",
    "task.id": 0,
    "exception.class.name": "app.Boom",
    "exception.message": "No price",
    "exception.stacktrace": "at app.Listener",
}
STREAMS = {**PLACE, "exception": "app.Boom", "message": "No price", "stacktrace": "at app.Listener"}


def attempt(number):
    return ("retry_topic-attempts", number.to_bytes(4))


SAMPLES = {
    "towpath": (Stamp(reason="error", **TRACED).as_headers(), TRACED),
    "spring": (spring() + GROUP, {**SPRING, "group": "billing"}),
    "spring-retryable": (
        [*spring("kafka_"), *GROUP, attempt(2), attempt(3), attempt(4)],
        {**SPRING, **COUNTED},
    ),
    "spring-cloud-stream": (spring("x-"), SPRING),
    "connect": (texts("__connect.errors.", **CONNECT), {**TRACED, "group": "connect-billing"}),
    "streams": (texts("__streams.errors.", **STREAMS), TRACED),
    "share-group": (
        texts("__dlq.errors.", **PLACE, group="billing", **{"delivery.count": 3}),
        COUNTED,
    ),
    "smallrye": (texts("dead-letter-", **SMALLRYE), {**ORIGIN, **ERROR}),
    "smallrye-retry": (
        texts("delayed-retry-", **SMALLRYE, count=3, **{"original-timestamp": 1700}),
        {**ORIGIN, **ERROR, "attempts": 3, "origin_timestamp": 1700},
    ),
    "smallrye-decoding": (
        texts("deserialization-failure-", reason="Not JSON", topic="orders", data="{"),
        {"reason": "undecodable", "origin_topic": "orders", "error_message": "Not JSON"},
    ),
    "karafka": (texts("source_", **KARAFKA, trace_id="t"), COUNTED),
    "karafka-2.4": (texts("original_", **KARAFKA, key="o-1"), COUNTED),
    "arroyo": (
        texts("original_", partition=2, offset=41),
        {"origin_partition": 2, "origin_offset": 41},
    ),
    "watermill": (
        texts("", reason_poisoned="No price", topic_poisoned="orders", handler_poisoned="h"),
        {"origin_topic": "orders", "error_message": "No price"},
    ),
    "unknown": ([], {"reason": None}),
}


def read(*lists):
    return read_failure(Record(b"k", b"v", [pair for headers in lists for pair in headers]))


def sample(name):
    return SAMPLES[name][0]


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_is_recognised_and_read_and_only_its_headers_are_dropped(name):
    headers, facts = SAMPLES[name]
    failure = read(ENVELOPES, headers)
    assert (failure.format, failure.stamp) == (name, Stamp(**{"reason": "error", **facts}))
    assert failure.own_headers == ENVELOPES


def test_the_origin_is_the_earliest_failure_s_and_the_error_is_the_latest():
    appended = read(spring(), spring(topic="orders-retry", error="app.Later")).stamp
    later = {**SMALLRYE, "topic": "orders-retry", "exception-class-name": "app.Later"}
    prepended = read(texts("dead-letter-", **later), sample("smallrye")).stamp
    for stamp in (appended, prepended):
        assert (stamp.origin_topic, stamp.error_class) == ("orders", "app.Later")


@pytest.mark.parametrize(
    ("earlier", "later"),
    [("spring", "connect"), ("connect", "spring"), ("towpath", "streams"), ("spring", "towpath")],
)
def test_of_two_frameworks_the_later_one_speaks_and_both_are_stripped(earlier, later):
    failure = read(ENVELOPES, sample(earlier), sample(later))
    assert (failure.format, failure.stamp) == (later, read(sample(later)).stamp)
    assert failure.own_headers == ENVELOPES


def test_of_smallrye_s_prefixes_the_first_speaks():
    failure = read(sample("smallrye"), sample("smallrye-retry"), sample("smallrye-decoding"))
    assert (failure.format, failure.stamp.reason) == ("smallrye", "undecodable")
    assert failure.own_headers == []


def test_an_application_s_headers_with_a_framework_s_names_are_kept():
    own = texts("source_", **PLACE) + texts("original_", offset=5)
    failure = read(sample("smallrye"), own)
    assert (failure.format, failure.own_headers) == ("smallrye", own)


def test_a_replayed_record_that_fails_again_names_its_replay():
    sent = Stamp(origin_topic="orders", origin_offset=3, replay=9, replay_item=0).as_headers()
    failure = read(sent, spring())
    assert (failure.stamp.replay, failure.stamp.replay_item) == (9, 0)
    assert (failure.format, failure.stamp.origin_offset, failure.own_headers) == ("spring", 41, [])


@pytest.mark.parametrize("value", [None, b"", b"41", b"\xff" * 8, b"\x7f" * 8, b"0" * 9])
def test_a_malformed_number_counts_as_absent(value):
    stamp = read([("kafka_dlt-original-offset", value)], spring()).stamp
    assert (stamp.origin_offset, stamp.origin_partition) == (None, 2)


def test_arroyo_s_partition_is_not_believed_when_it_repeats_the_offset():
    assert read(texts("original_", partition=41, offset=41)).stamp.origin_partition is None


NAMES = sorted({name for headers, _ in SAMPLES.values() for name, _ in headers} | {"__TypeId__"})
VALUES = st.none() | st.binary(max_size=9) | st.sampled_from([b"7", b"[B", b"9" * 5000])


@given(st.lists(st.tuples(st.sampled_from(NAMES), VALUES), max_size=40), VALUES)
def test_any_headers_give_facts_that_our_own_headers_can_carry(headers, value):
    record = Record(value, value, headers)
    failure = read_failure(record)
    assert Stamp.read(failure.stamp.as_headers()) == failure.stamp
    assert set(unwrapped(record, failure).headers) <= set(headers)


@pytest.mark.parametrize(
    ("prefix", "named", "belongs"),
    [
        ("kafka_", "billing", True),
        ("kafka_", "billing-retry", True),
        ("kafka_", "billing-retry-2000", True),
        ("kafka_", "billing-dlt", True),
        ("kafka_", "billing-eu", False),
        ("kafka_", "-dlt", False),
        ("kafka_dlt-", "billing-dlt", False),
    ],
)
def test_a_retry_hop_s_group_belongs_to_its_consumer(prefix, named, belongs):
    failure = read(spring(prefix), [(GROUP[0][0], named.encode())])
    assert failure.is_of_group("billing") is belongs


@pytest.mark.parametrize(
    ("error", "value", "headers"),
    [
        ("spring.DeserializationException", b"{not json", []),
        ("app.Boom", b'"e25vdCBqc29u"', [("__TypeId__", b"[B")]),
    ],
)
def test_quoted_bytes_are_unwrapped_only_if_spring_quoted_them(error, value, headers):
    copy = Record(b"k", b'"e25vdCBqc29u"', [("__TypeId__", b"[B"), *spring(error=error)])
    assert unwrapped(copy, read_failure(copy)) == Record(b"k", value, headers)


def test_old_karafka_s_key_is_restored_or_the_copy_is_no_use():
    copy = Record(b"2", b"v", sample("karafka-2.4"))
    assert unwrapped(copy, read_failure(copy)) == Record(b"o-1", b"v", [])
    assert defect(copy, read_failure(copy)) is None
    older = Record(b"2", b"v", texts("original_", **KARAFKA))
    assert "replaced the record's key" in defect(older, read_failure(older))
