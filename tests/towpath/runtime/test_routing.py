"""Opening many records at once is only a short cut: it must agree with going one by one."""

import json

import msgspec
from confluent_kafka import Message
from hypothesis import given
from hypothesis import strategies as st

from towpath import Consumer
from towpath.definition import Definition
from towpath.payloads import codec_for
from towpath.runtime.record import Record, Source
from towpath.runtime.routing import Router

TYPES = st.sampled_from(["paid", "7", 7, "other", "", None, True, ["paid"]])
EVENTS = st.fixed_dictionaries({"eventType": TYPES, "n": st.sampled_from([1, 2, 3, "x"])})
ODD = st.sampled_from([None, b"", b"[]", b"{}", b'{"eventType": "paid", "n": 1, "eventId": 1e999}'])


class Paid(msgspec.Struct):
    n: int


def paid(event: Paid, ctx): ...
def any_other(event: dict, ctx): ...


@given(
    st.lists(EVENTS.map(lambda event: json.dumps(event).encode()) | ODD, min_size=1, max_size=3),
    st.sampled_from(["skip", "dead-letter"]),
    st.booleans(),
)
def test_records_get_the_same_handlers_and_events_in_bulk(values, unknown_types, has_fallback):
    consumer = Consumer("c")
    consumer.on("paid", "7")(paid)
    if has_fallback:
        consumer.on(any_other)
    settings = {"topic": "t", "groupId": "g", "payload": {"unknownTypes": unknown_types}}
    definition = Definition.model_validate({"name": "c", **settings})
    codec = codec_for(definition)
    router = Router(consumer, definition, codec)
    source = Source("c", "g", "t", "", 0, "source", codec, None)

    def opened():
        records = [Record(Message(value=value), source, n) for n, value in enumerate(values)]
        routes, events, error = router.open(records)
        return routes, events, repr(error)

    in_bulk = opened()
    codec.types_of = lambda values: None
    assert in_bulk == opened()
