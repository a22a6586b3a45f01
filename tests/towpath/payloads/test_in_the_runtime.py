"""Payloads from a real broker to a handler, or to the dead-letter topic."""

import json
import uuid
from datetime import UTC, datetime

import pytest

from tests.support import until
from tests.towpath.payloads.records import REGISTRY_FORMATS, OrderMessage, order
from tests.towpath.payloads.test_cloudevents import binary, structured
from tests.towpath.payloads.test_plain import DEEP, AsDataclass, AsModel, AsStruct
from tests.towpath.runtime.rig import stamp_of
from towpath.errors import SetupError


def consume(rig, records):
    """Gives the reason of each dead letter, by its offset."""
    rig.kafka.produce(rig.topic, records)
    rig.start()
    rig.await_commit(len(records))
    return {stamp.origin_offset: stamp.reason for stamp in map(stamp_of, rig.dead_letters())}


def as_json(event, **record):
    return {"value": json.dumps(event), **record}


def test_the_context_tells_all_about_the_record(rig):
    rig.define(partitions=2)
    traceparent = f"00-{'a' * 32}-{'b' * 16}-01"
    headers = [("a", b"1"), ("a", None), ("traceparent", traceparent.encode())]
    headers += [("tracestate", b"shop=1")]
    event = {"eventId": 2**63 + 1, "eventType": "Paid"}
    seen, attempts = [], []

    @rig.consumer.on
    def handle(event, ctx):
        attempts.append((ctx.attempt, ctx.idempotency_key))
        if len(attempts) == 1:
            raise ValueError("once")
        seen.append(ctx)

    full = as_json(event, key=b"k", headers=headers, timestamp=1_700_000_000_123)
    broken_trace = as_json(event, headers=[("traceparent", f"00-{'0' * 32}-{'b' * 16}-01")])
    records = [full, broken_trace, as_json({}), as_json({})]
    assert consume(rig, [record | {"partition": 1} for record in records]) == {}
    ctx, duplicate, *nameless = seen
    assert (ctx.topic, ctx.partition, ctx.group, ctx.key) == (rig.topic, 1, rig.group, b"k")
    assert [each.offset for each in seen] == [0, 1, 2, 3]
    assert ctx.timestamp == datetime(2023, 11, 14, 22, 13, 20, 123_000, UTC)
    assert (list(ctx.headers), ctx.header("a")) == (headers, None)
    assert (ctx.event_id, ctx.event_type) == (str(2**63 + 1), "Paid")
    assert ctx.trace == ("a" * 32, "b" * 16, True, traceparent, "shop=1")
    key = str(uuid.UUID(ctx.idempotency_key))
    assert attempts[:3] == [(1, key), (2, key), (1, key)]
    assert (duplicate.trace, duplicate.key, nameless[0].event_id) == (None, None, None)
    assert len({key, *(each.idempotency_key for each in nameless)}) == 3


def test_bytes_arrive_as_they_are_and_an_empty_value_is_no_tombstone(rig):
    rig.define(payload={"format": "bytes"})
    seen = []
    rig.consumer.on(lambda event, ctx: seen.append(event))
    assert consume(rig, [{"value": v} for v in (b"\xff\0", None, b"")]) == {1: "unhandled"}
    assert seen == [b"\xff\0", b""]


@pytest.mark.parametrize("place", [None, "meta.kind", "header:kind"])
def test_each_event_type_reaches_its_handler_as_its_type(rig, place):
    rig.define(payload={"eventType": place})
    kinds, seen = [AsStruct, AsDataclass, AsModel, dict], []
    for kind in kinds:

        @rig.consumer.on(kind.__name__)
        def handle(event: kind, ctx):
            seen.append(event)

    def record(name, number=1):
        if place == "header:kind":
            return as_json({"id": number}, headers=[("kind", name)])
        return as_json(
            {"id": number} | ({"meta": {"kind": name}} if place else {"eventType": name})
        )

    records = [record(kind.__name__) for kind in kinds]
    records += [record("AsModel", "x"), record("dict") | {"value": b"{"}]
    records += [record("AsStruct") | {"value": DEEP}]
    assert consume(rig, records) == {4: "invalid", 5: "undecodable", 6: "undecodable"}
    assert [type(event) for event in seen] == kinds


@pytest.mark.parametrize(
    ("policies", "dead"),
    [
        ({}, [0, 1, 2]),
        ({"tombstones": "skip"}, [1, 2]),
        ({"tombstones": "handle"}, [1, 2]),
        ({"unknownTypes": "skip"}, [0, 2]),
        ({"oldVersions": "skip"}, [0, 1]),
    ],
    ids=str,
)
def test_tombstones_unknown_types_and_old_versions_follow_their_own_policy(rig, policies, dead):
    rig.define(payload={"eventVersion": "v", "minVersion": 2, **policies})
    seen, handles_tombstones = [], policies.get("tombstones") == "handle"
    rig.consumer.on("Paid")(lambda event, ctx: seen.append(event["v"]))
    if handles_tombstones:
        rig.consumer.on_tombstone(lambda ctx: seen.append(ctx.key))
    events = [{"eventType": kind, "v": v} for kind, v in [("New", 2), ("Paid", 1), ("Paid", 2)]]
    never_skipped = [{"v": 2}, {"eventType": "Paid"}]
    records = [{"key": b"gone", "value": None}, *map(as_json, events + never_skipped)]
    assert consume(rig, records) == dict.fromkeys([*dead, 4, 5], "unhandled")
    assert seen == ([b"gone", 2] if handles_tombstones else [2])


def test_cloud_events_of_both_modes_share_a_topic_and_are_known_by_source_and_id(rig):
    rig.define(payload={"format": "cloudevents"})
    seen = []

    @rig.consumer.on("Paid")
    def paid(event: AsStruct, ctx):
        seen.append((event.id, ctx.event_id, ctx.idempotency_key))

    records = [structured({"id": 1}), binary({"id": 1}), binary({"id": 1}, source="/till")]
    assert consume(rig, [*records, as_json({"id": 1})]) == {3: "invalid"}
    first, same, other = seen
    assert first == same != other
    assert first[:2] == other[:2] == (1, "e1")


@pytest.mark.parametrize("format", REGISTRY_FORMATS)
def test_registry_records_are_handled_and_bad_ones_dead_lettered(rig, registry, format):
    rig.define(payload={"format": format, "tombstones": "skip"})
    seen, kind = [], OrderMessage if format == "protobuf" else dict

    @rig.consumer.on("shop.Order")
    def placed(event: kind, ctx):
        seen.append((ctx.event_id, event.cents if format == "protobuf" else event["cents"]))

    good = order(registry, format, "e1", 1)
    bad = [{"value": value} for value in (good["value"][:-1], b"\0\0\0\0\x63", b"{}", None)]
    records = [good, *bad, order(registry, format, "e2", 2, in_header=True)]
    assert consume(rig, records) == dict.fromkeys([1, 2, 3], "undecodable")
    assert seen == [("e1", 1), ("e2", 2)]


@pytest.mark.parametrize("strategy", ["blocking", "retry-topics"])
def test_a_registry_outage_holds_records_and_ends_by_itself(rig, registry, strategy):
    errors = {"maxAttempts": 2, "retryStrategy": strategy}
    rig.define(payload={"format": "avro"}, errorHandling=errors)
    seen = []
    rig.consumer.on(lambda event, ctx: seen.append((event["cents"], ctx.attempt)))
    rig.kafka.produce(rig.topic, [order(registry, "avro", cents=n) for n in range(3)])
    registry.failure = 503, {"error_code": 50301}
    rig.start()
    until(lambda: len(registry.requests) > errors["maxAttempts"])
    assert (seen, rig.total_committed()) == ([], 0)
    registry.failure = None
    rig.await_commit(3)
    assert seen == [(0, 1), (1, 1), (2, 1)]
    assert rig.dead_letters() == []


def test_records_of_known_schemas_flow_in_an_outage_and_cost_a_held_one_nothing(rig, registry):
    rig.define(partitions=2, payload={"format": "avro"}, errorHandling={"maxAttempts": 1})
    seen = []
    rig.consumer.on(lambda event, ctx: seen.append(ctx.partition))
    known = order(registry, "avro") | {"partition": 0}
    consume(rig, [known])
    registry.failure = "drop"
    rig.kafka.produce(rig.topic, [{"value": registry.add("long") + b"\2", "partition": 1}])
    for total in (2, 3):
        until(lambda: len(registry.requests) >= total)  # noqa: B023
        rig.kafka.produce(rig.topic, [known])
        until(lambda: len(seen) == total)  # noqa: B023
    registry.failure = None
    rig.await_commit(4)
    assert (seen, rig.dead_letters()) == ([0, 0, 0, 1], [])


def test_without_the_registrys_address_the_instance_does_not_start(rig, monkeypatch):
    monkeypatch.delenv("SCHEMA_REGISTRY_URL", raising=False)
    rig.define(payload={"format": "avro"})
    rig.consumer.on(lambda event, ctx: None)
    error = rig.start().failure()
    assert isinstance(error, SetupError)
    assert "SCHEMA_REGISTRY_URL" in str(error)
