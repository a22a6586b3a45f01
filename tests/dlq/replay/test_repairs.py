import io
import json
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from django.urls import reverse
from fastavro import schemaless_writer
from google.protobuf.type_pb2 import Field, Type

from controlplane.accounts.models import Team
from controlplane.audit.models import AuditEvent
from controlplane.clusters.services import update_cluster
from controlplane.encryption import unseal
from dlq.models import DeadLetter, Repair, ReplayItem
from dlq.privacy.rebuilding import SchemaFetcher
from dlq.purging.erasing import erase
from dlq.records import Record
from tests.controlplane.world import errors
from tests.dlq.letters import stamp, store
from tests.dlq.replay.asking import approve, asked, post, preview
from tests.dlq.replay.underway import managed, received, step
from tests.support.schema_registry import SchemaRegistry

ALLOWED = {"replay": {"allowRepair": True}, "mask": ["email"]}
ORDER = (
    b'{"eventId":"e1","orderId":"o1","n":4,"email":"ann@example.com","currency":"EURO",'
    b'"big":123456789012345678901234567890,"price":0.1000000000000000055,"odd":[-0, 1E+2],'
    b'"note":"for ann@example.com"}'
)


@pytest.fixture
def consumer(world):
    return world.approved(**ALLOWED)


@pytest.fixture
def registry(world):
    with closing(SchemaRegistry()) as registry:
        update_cluster(actor=world.admin, cluster=world.cluster, schema_registry_url=registry.url)
        yield registry


def failed(consumer, value, headers=()):
    letter = store(consumer, value, headers=[*headers, *stamp()])
    if letter.awaited_schema:
        SchemaFetcher(consumer.cluster).step()
    return letter


def edit(world, letter, *swaps, user=None):
    """As a person would: in the text that they are shown."""
    api, path = world.api(user or world.owner), f"/api/v1/repairs/{letter.pk}/"
    text = "".join((api.get(path).json()["payload"] or "{}").split("\n"))
    text = " ".join(text.split())
    for old, new in zip(swaps[::2], swaps[1::2], strict=True):
        assert old in text, text
        text = text.replace(old, new, 1)
    return api.put(path, {"payload": text})


def repaired(world, letter, *swaps):
    answer = edit(world, letter, *swaps)
    assert answer.status_code == 200, answer.json()
    return unseal(Repair.objects.get(pk=letter.pk).sealed_value)


def refused(world, letter, *swaps):
    return " ".join(errors(edit(world, letter, *swaps)).values())


def test_a_repair_is_sent_with_its_masked_values_and_every_digit(kafka_world, kafka):
    world, consumer = kafka_world, managed(kafka_world, **ALLOWED)
    letter = failed(consumer, ORDER)
    edit(world, letter, "EURO", "EUR")
    replay = asked(world, consumer)
    shown = world.api(world.reviewer).get(f"/api/v1/replays/{replay.pk}/plan/").json()["repairs"]
    assert shown[0]["changes"] == [{"path": "currency", "before": '"EURO"', "after": '"EUR"'}]
    approve(world, replay)
    assert received(kafka, step(replay)) == [ORDER.replace(b"EURO", b"EUR")]
    assert DeadLetter.objects.get().failed_record.value == ORDER
    assert "EUR" not in str(list(AuditEvent.objects.values()))


def test_the_diff_is_masked_even_where_the_repair_removes_the_masked_field(world, consumer):
    letter = failed(consumer, ORDER)
    value = repaired(world, letter, '"email": "[masked]", ', "")
    assert json.loads(value).keys() == json.loads(ORDER).keys() - {"email"}
    replay = asked(world, consumer)
    for path in (replay.get_absolute_url(), f"/dead-letters/{letter.pk}/repair/"):
        page = world.browser(world.reviewer).get(path).text
        assert "<del>&quot;[masked]&quot;</del>" in page
        assert "ann@" not in page
        assert "<del>" not in world.browser(world.outsider).get(path).text


def test_a_change_under_a_mask_is_still_shown_as_a_change(world, consumer):
    answer = edit(world, failed(consumer, b'{"email":"a@b"}'), "[masked]", "new@example.com")
    masked = '"[masked]"'
    assert answer.json()["changes"] == [{"path": "email", "before": masked, "after": masked}]


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("for [masked]", "to [masked]", "would be sent as [masked]"),
        ('"email"', '"mail"', "would be sent as [masked]"),
        ('"e1"', '"e2"', "event's id"),
        ('"eventId": "e1", ', "", "event's id"),
        ('"o1"', '"o2"', "event's key"),
        ('"n": 4', '"n": 5', "sequence number"),
        ('"EURO"', "EUR", "malformed"),
        ("EURO", "EURO", "Nothing was changed"),
    ],
)
def test_what_a_repair_must_not_do_is_refused(world, old, new, why):
    ordering = {"key": "orderId", "sequenceField": "n"}
    inbox = {"effect": "database", "idempotency": {"strategy": "inbox"}}
    letter = failed(world.approved(ordering=ordering, **inbox, **ALLOWED), ORDER)
    assert why in refused(world, letter, old, new)
    assert not Repair.objects.exists()


def test_masked_values_stay_with_their_items(world, consumer):
    one, two = ({"to": name, "email": f"{name}@example.com"} for name in ("first", "second"))
    letter = failed(consumer, json.dumps({"all": [one, two]}).encode())
    swapped = ('"second"', '"x"', '"first"', '"second"', '"x"', '"first"')
    assert "which is which" in refused(world, letter, *swapped)
    value = repaired(world, letter, '{ "to": "first", "email": "[masked]" }, ', "")
    assert json.loads(value) == {"all": [two]}
    twins = failed(consumer, b'{"all":[{"email":"one@x"},{"email":"two@x"}]}')
    assert "which is which" in refused(world, twins, '{ "email": "[masked]" }, ', "")


def test_a_cloud_event_stays_one_and_keeps_its_identity(world):
    consumer = world.approved(payload={"format": "cloudevents"}, **ALLOWED)
    event = b'{"specversion":"1.0","id":"1","source":"/shop","type":"paid","data":{"sum":-1}}'
    letter = failed(consumer, event)
    assert "needs type" in refused(world, letter, '"paid"', "7")
    assert "cannot change source" in refused(world, letter, "/shop", "/till")
    assert repaired(world, letter, "-1", "1") == event.replace(b"-1", b"1")


def test_json_that_breaks_its_schema_is_repaired_until_it_fits(world, consumer, registry):
    prefix = registry.add({"properties": {"sum": {"type": "number", "minimum": 0}}}, "JSON", "json")
    letter = failed(consumer, prefix + b'{"sum":"1.10","cvv":"737"}')
    assert "breaks its schema at $.sum" in refused(world, letter, '"1.10"', "-1")
    assert repaired(world, letter, '"1.10"', "1.10") == prefix + b'{"sum":1.10,"cvv":"737"}'


def test_avro_is_spliced_and_checked(world, consumer, registry):
    types = {
        "email": "string",
        "wide": ["int", "long"],
        "sum": {"type": "bytes", "logicalType": "decimal", "precision": 30, "scale": 2},
        "at": {"type": "long", "logicalType": "timestamp-millis"},
        "unit": ["null", {"type": "enum", "name": "Unit", "symbols": ["EUR", "USD"]}],
        "tags": {"type": "array", "items": "int"},
        "more": {"type": "map", "values": "string"},
    }
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    schema = {"type": "record", "name": "Paid", "fields": fields}
    prefix = registry.add(schema)

    def written(**values):
        at = datetime(2026, 1, 1, tzinfo=UTC)
        usual = {"email": "ann@x", "wide": ("long", 5), "sum": Decimal("1.25"), "at": at}
        schemaless_writer(buffer := io.BytesIO(), schema, usual | values)
        return prefix + buffer.getvalue()

    letter = failed(consumer, written(unit=None, tags=[77], more={"k": "v"}))
    for swap in [("null", '"GBP"'), ("1.25", "1.255"), ("77", "7.5"), ("77", "4294967296")]:
        assert "does not take that" in refused(world, letter, *swap)
    assert "fixes the fields" in refused(world, letter, '"wide": 5, ', "")
    large = "1234567890123456789012.34"
    swaps = ("null", '"USD"', "77", "77, 8", '"k"', '"j"', "2026-", "2025-", "1.25", large)
    assert repaired(world, letter, *swaps) == written(
        unit="USD",
        tags=[77, 8],
        more={"j": "v"},
        at=datetime(2025, 1, 1, tzinfo=UTC),
        sum=Decimal(large),
    )


def test_protobuf_keeps_the_fields_that_its_schema_does_not_know(world, consumer, registry):
    write, unknown = ProtobufSerializer(Type, registry.client()), b"\xf8\x07\x01"

    def written(number, *oneofs):
        message = Type(fields=[Field(name="4111111111111111", number=number)], oneofs=oneofs)
        return write(message, SerializationContext("t", "value")) + unknown

    letter = failed(consumer, written(77, "one"))
    assert "does not take that at fields[0].number" in refused(world, letter, "77", '"many"')
    assert repaired(world, letter, "77", "8", '"one"', '"one", "two"') == written(8, "one", "two")


def test_repair_needs_the_definition_s_leave_a_role_and_a_payload_that_decodes(world, consumer):
    assert "does not allow repairs" in refused(world, failed(world.approved(), ORDER))
    assert "cannot be decoded" in refused(world, failed(consumer, b"\x00\x00\x00\x00"))
    assert "up to 100,000 bytes" in refused(world, failed(consumer, b'["%b"]' % (b"x" * 100_000)))
    assert edit(world, failed(consumer, ORDER), user=world.viewer).status_code == 403


BROKEN = b"{'eventId': 'e1', 'email': 'ann@example.com', 'lines': [{'id': 7}], 'total': 1.10,"
MENDED = '{"eventId":"e1","email":"ann@example.com","lines":[{"id":7}],"total":1.10}'


def reveal(world, letter):
    path = f"/api/v1/dead-letters/{letter.pk}/reveal/"
    assert world.api(world.owner).post(path, {"reason": "To mend it"}).status_code == 200


def test_broken_json_is_replaced_whole_by_someone_who_has_revealed_it(world, consumer):
    letter = failed(consumer, BROKEN)
    assert "Reveal it first" in refused(world, letter, "{}", MENDED)
    reveal(world, letter)
    assert edit(world, letter, "{}", MENDED, user=world.on_call).status_code == 409
    assert (
        "Paste the revealed"
        in world.browser(world.owner).get(reverse("repair", args=[letter.pk])).text
    )
    assert repaired(world, letter, "{}", MENDED) == MENDED.encode()
    assert repaired(world, letter, "1.10", "1.20") == MENDED.replace("1.10", "1.20").encode()
    assert "cannot change eventId" in refused(world, letter, "e1", "e2")
    page = world.browser(world.reviewer).get(asked(world, consumer).get_absolute_url()).text
    assert "all of it is replaced" in page
    assert "1.20" in page
    assert "ann@" not in page


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ('"e1"', '"e2"', "cannot change eventId"),
        ('"eventId":"e1",', "", "cannot change eventId"),
        ('"total"', '"id":"other","total"', "cannot change id"),
        ("ann@example.com", "[masked]", "real values"),
        ("}]", "}", "malformed"),
    ],
)
def test_a_replacement_stays_the_event_that_the_broken_bytes_name(world, consumer, old, new, why):
    reveal(world, letter := failed(consumer, BROKEN))
    assert why in refused(world, letter, "{}", MENDED.replace(old, new))


def test_whoever_repaired_it_cannot_approve_and_nobody_can_break_the_glass(world, consumer):
    Team.objects.update(allow_break_glass=True)
    letter = failed(consumer, ORDER)
    edit(world, letter, "EURO", "EU", user=world.reviewer)
    edit(world, letter, '"EU"', '"EUR"')
    replay = asked(world, consumer)
    assert "not open" in refused(world, letter)
    assert approve(world, replay).status_code == 403
    path = f"/api/v1/approvals/{replay.approval_id}/break-glass/"
    assert "second person" in errors(world.api(world.on_call).post(path, {"reason": "Night"}))[None]
    assert approve(world, replay, world.admin).status_code == 200


def test_a_repair_of_the_copy_is_not_sent_once_the_original_has_come(world, consumer):
    letter = failed(consumer, ORDER)
    edit(world, letter, "EURO", "EUR")
    DeadLetter.objects.update(source="fetched", sealed_original=Record(b"", b"{}", []).sealed())
    assert "no longer applies" in errors(post(world, consumer))[None]
    assert world.api(world.owner).delete(f"/api/v1/repairs/{letter.pk}/").status_code == 204
    assert preview(world, consumer)["obstacle"] is None


def test_a_repair_is_purged_with_its_dead_letter(world, consumer):
    letter = failed(consumer, ORDER)
    edit(world, letter, "EURO", "EUR")
    replay = asked(world, consumer)
    assert b"EUR" not in bytes(ReplayItem.objects.get().sealed_repair)
    DeadLetter.objects.update(state="resolved")
    erase(consumer, [letter.pk])
    assert not Repair.objects.exists()
    assert ReplayItem.objects.get().sealed_repair is None
    assert world.browser(world.viewer).get(replay.get_absolute_url()).status_code == 200
