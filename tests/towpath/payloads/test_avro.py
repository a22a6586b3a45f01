import io
import json
import random
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal

import fastavro
import fastavro.utils
import msgspec
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference

from tests.towpath.payloads.records import ORDER_AVRO, Raw, avro, codec, record_of
from towpath.errors import Undecodable

STATE = {"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]}
CHAIN = record_of("Chain", next=["null", "Chain"])
DECIMAL = {"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": 2}


def encoded(schema, event):
    buffer = io.BytesIO()
    fastavro.schemaless_writer(buffer, schema, event)
    return buffer.getvalue()


def long(number):
    return encoded("long", number)


def array(items):
    return {"type": "array", "items": items}


def test_random_records_of_every_type_read_as_fastavro_reads_them(registry):
    primitives = ("null", "boolean", "int", "long", "float", "double", "bytes", "string")
    schema = record_of(
        "All",
        **{f"a_{name}": name for name in primitives},
        state=STATE,
        digest={"type": "fixed", "name": "Digest", "size": 3},
        again=["null", "State", "Digest", {"type": "string"}],
        lines={"type": "map", "values": array(record_of("Line", n=["null", "long"]))},
    )
    prefix, reader = registry.add(schema), codec("avro")
    random.seed(4)
    for event in fastavro.utils.generate_many(schema, 100):
        data = encoded(schema, event)
        expected = fastavro.schemaless_reader(io.BytesIO(data), schema)
        assert Raw(reader, prefix + data).event() == expected


def test_logical_types_arrive_as_python_values(registry):
    class Payment(msgspec.Struct):
        eventId: uuid.UUID
        amount: Decimal
        at: datetime
        day: date
        hour: time
        novel: int

    schema = record_of(
        "Payment",
        eventId={"type": "string", "logicalType": "uuid"},
        amount=DECIMAL,
        at={"type": "long", "logicalType": "timestamp-micros"},
        day={"type": "int", "logicalType": "date"},
        hour={"type": "int", "logicalType": "time-millis"},
        novel={"type": "int", "logicalType": "not-yet-invented"},
    )
    amount, at = Decimal(f"-{'9' * 36}.10"), datetime(2026, 3, 1, 1, 2, 3, 4, UTC)
    payment = Payment(uuid.uuid4(), amount, at, at.date(), time(23, 59), 7)
    record = Raw(codec("avro"), **avro(registry, schema, msgspec.structs.asdict(payment)))
    assert record.event(Payment) == payment
    assert record.facts.id == str(payment.eventId)


def test_a_union_of_referenced_records_has_its_branch_as_its_type(registry):
    registry.add(record_of("Money", units="long"), subject="money")
    money = [{"name": "shop.Money", "subject": "money", "version": 1}]
    registry.add(record_of("Paid", total="Money"), subject="paid", references=money)
    registry.add(ORDER_AVRO, subject="order")
    references = [SchemaReference(f"shop.{name.title()}", name, 1) for name in ("order", "paid")]
    schema = Schema(json.dumps(["shop.Order", "shop.Paid"]), "AVRO", references)
    record = Raw(codec("avro"), **avro(registry, schema, {"total": {"units": 5}}))
    assert (record.facts.type, record.event()) == ("shop.Paid", {"total": {"units": 5}})


def test_a_reference_that_is_gone_is_undecodable(registry):
    gone = [{"name": "shop.Money", "subject": "money", "version": 1}]
    with pytest.raises(Undecodable, match="version 1 of money"):
        Raw(codec("avro"), registry.add(record_of("P", a="Money"), references=gone)).event()


def test_places_lead_into_the_record_and_a_stated_one_never_falls_back_to_its_name(registry):
    schema = record_of("E", eventType="string", meta=record_of("M", id="long", v="int", n="long"))
    written = avro(registry, schema, {"eventType": "Paid", "meta": {"id": 2**62, "v": 2, "n": 0}})
    facts = Raw(codec("avro", "meta.n", eventId="meta.id", eventVersion="meta.v"), **written).facts
    assert (facts.id, facts.type, facts.version, facts.sequence) == (str(2**62), "Paid", 2, 0)
    assert Raw(codec("avro", eventType="kind"), **written).facts.type is None


def test_bare_bytes_and_sized_blocks_are_read(registry):
    assert Raw(codec("avro"), **avro(registry, '"bytes"', b"\xff\0")).event() == b"\xff\0"
    blocks = long(-2) + long(2) + long(7) + long(8) + long(1) + long(9) + long(0)
    assert Raw(codec("avro"), registry.add(array("int")) + blocks).event() == [7, 8, 9]


BAD = {
    "huge length": ("string", long(2**62) + b"a", "ends too early"),
    "negative length": ("string", long(-1) + b"a", "ends too early"),
    "huge count": (array("long"), long(2**62) + b"\2", "ends too early"),
    "huge map": ({"type": "map", "values": "null"}, long(2**62) + b"\0", "ends too early"),
    "endless nulls": (array("null"), long(2**62), "far more items"),
    "endless empty records": (array(record_of("E")), long(2**62), "far more items"),
    "nulls by the block": (array("null"), long(900) * 100_000, "far more items"),
    "endless number": ("long", b"\xff" * 1_000_000, "64 bits"),
    "deep nesting": (CHAIN, b"\2" * 1_000_000 + b"\0", "nested too deeply"),
    "negative branch": (["null", "long"], long(-1) + b"\2", "choices"),
    "negative symbol": (STATE, long(-1), "choices"),
    "huge decimal": (DECIMAL, long(1_000_000) + b"\x7f" * 1_000_000, "limit"),
    "no such day": ({"type": "int", "logicalType": "date"}, long(2**30), "out of range"),
    "not UTF-8": ("string", b"\2\xff", "utf-8"),
    "left over": ("long", b"\2\2", "left over"),
    "broken schema": ({"type": "record"}, b"", "cannot be used"),
}


@pytest.mark.parametrize("case", BAD)
def test_bad_bytes_are_undecodable(registry, case):
    schema, data, why = BAD[case]
    with pytest.raises(Undecodable, match=why):
        Raw(codec("avro"), registry.add(schema) + data).event()
