from datetime import UTC, datetime

import pytest

from tests.towpath.payloads.records import Line, OrderMessage, Raw, Refund, codec, protobuf
from towpath.errors import Invalid, SetupError, Undecodable


@pytest.mark.parametrize("in_header", [False, True])
@pytest.mark.parametrize(
    "message", [OrderMessage(cents=1), OrderMessage(), Refund(state="PAID"), Line(sku=b"a")]
)
def test_indexes_lead_to_the_generated_class(registry, message, in_header):
    record = Raw(codec("protobuf"), **protobuf(registry, message, in_header=in_header))
    assert record.facts.type == message.DESCRIPTOR.full_name
    assert record.event(type(message)) == record.event(OrderMessage | Refund | Line) == message


def test_a_message_of_another_type_is_invalid_even_if_its_bytes_fit(registry):
    with pytest.raises(Invalid, match=r"holds shop\.Refund\.Line.*takes shop\.Order"):
        Raw(codec("protobuf"), **protobuf(registry, Line(sku=b"a"))).event(OrderMessage)


def test_a_generated_class_needs_the_protobuf_format(registry):
    with pytest.raises(SetupError, match="format: protobuf"):
        codec("avro").decoder(Refund)


def test_plain_data_keeps_numbers_bytes_and_times(registry):
    at = datetime(2026, 3, 1, tzinfo=UTC)
    event = {"event_id": 2**64 - 1, "total": {"units": 0}, "at": at, "state": "PAID"}
    event |= {"lines": [{"sku": b"\xff"}], "fees": {"card": {"units": 3}}}
    reader = codec("protobuf", "total.units", eventType="state", eventVersion="fees.card.units")
    record = Raw(reader, **protobuf(registry, Refund(**event)))
    assert record.event(dict) == event
    facts = record.facts
    assert (facts.id, facts.type, facts.version, facts.sequence) == (str(2**64 - 1), "PAID", 3, 0)


@pytest.mark.parametrize("message", [OrderMessage(cents=1), Refund(state="PAID")])
def test_an_id_that_was_never_set_is_no_id(registry, message):
    assert Raw(codec("protobuf"), **protobuf(registry, message)).facts.id is None


def deep_refund():
    refund = inner = Refund()
    for _ in range(500):
        inner = inner.earlier
        inner.state = 1
    return refund.SerializeToString()


BAD = {
    "no indexes": b"",
    "huge index count": b"\xfe\xff\xff\xff\xff\xff\xff\xff\x7f" + bytes(1000),
    "endless index count": b"\xff" * 1_000_000,
    "negative index count": b"\1",
    "negative index": b"\2\1",
    "no such message": b"\2\x20",
    "huge length": b"\0\x0a\xff\xff\xff\xff\x07",
    "deep nesting": b"\2\2" + deep_refund(),
    "no such time": b"\2\2" + Refund(at={"seconds": 2**60}).SerializeToString(),
}


@pytest.mark.parametrize("case", BAD)
def test_bad_bytes_are_undecodable(registry, case):
    prefix = protobuf(registry, Refund())["value"][:5]
    with pytest.raises(Undecodable):
        Raw(codec("protobuf"), prefix + BAD[case]).event()
