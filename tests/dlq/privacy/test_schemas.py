import json
from contextlib import closing

import pytest
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf.type_pb2 import Field

from controlplane.audit.models import AuditEvent
from controlplane.clusters.services import update_cluster
from dlq.privacy.rebuilding import SchemaFetcher
from tests.controlplane.world import errors
from tests.dlq.privacy.sight import content, failed, found, rebuild
from tests.support.schema_registry import SchemaRegistry

FIELDS = [{"name": name, "type": "string"} for name in ("eventType", "password")]
AVRO = {"type": "record", "name": "Paid", "fields": FIELDS}
PAID = b"\x08paid\x12swordfish"


@pytest.fixture
def registry(world):
    with closing(SchemaRegistry()) as registry:
        update_cluster(actor=world.admin, cluster=world.cluster, schema_registry_url=registry.url)
        yield registry


def watch(world):
    SchemaFetcher(world.cluster).step()
    rebuild(world)
    world.cluster.refresh_from_db()


def test_avro_protobuf_and_json_schema_are_decoded_and_masked(world, registry):
    consumer = world.approved()
    write = ProtobufSerializer(Field, registry.client())
    values = [
        registry.add(AVRO) + PAID,
        write(Field(name="4111111111111111", number=7), SerializationContext("t", "value")),
        registry.add({"type": "object"}, "JSON", "json") + b'{"sum":1.10,"cvv":"737"}',
    ]
    letters = [failed(consumer, value) for value in values]
    watch(world)
    avro, protobuf, by_schema = (content(world, letter).record for letter in letters)
    assert (avro.format, avro.value) == ("avro", b'{"eventType":"paid","password":"[masked]"}')
    assert json.loads(protobuf.value).items() >= {"name": "[masked]", "number": 7}.items()
    assert by_schema.value == b'{"sum":1.10,"cvv":"[masked]"}'


def test_only_the_watcher_waits_for_a_registry_and_it_catches_up(world, registry):
    consumer, value = world.approved(), registry.add(AVRO) + PAID
    registry.failure = "drop"
    letter = failed(consumer, value, "Refused swordfish")
    waiting = content(world, letter)
    assert (waiting.record.is_withheld, waiting.error_message) == (True, "Refused [masked]")
    assert registry.requests == []
    watch(world)
    assert "no usable answer" in world.cluster.schema_registry_error
    assert found(world.viewer, "paid") == []

    registry.failure = None
    watch(world)
    assert (found(world.viewer, "paid"), found(world.viewer, "swordfish")) == ([letter], [])
    assert not world.cluster.schema_registry_error
    assert failed(consumer, value).event_type == "paid"


def test_a_schema_that_does_not_exist_is_asked_for_once(world, registry):
    letter = failed(world.approved(), b"\0\0\0\0\x63junk")
    watch(world)
    watch(world)
    record = content(world, letter).record
    assert (record.is_withheld, record.awaited_schema, len(registry.requests)) == (True, "", 1)


def test_credentials_are_used_never_shown_and_never_sent_elsewhere(world, registry):
    letter = failed(world.approved(), registry.add(AVRO) + PAID)
    registry.credentials = "reader:hunter2"
    api, url = world.api(world.admin), "/api/v1/clusters/main/"
    assert errors(api.patch(url, {"schema_registry_url": "http://reader:hunter2@127.0.0.1"}))
    assert errors(api.patch(url, {"registry_credentials": "hunter2"}))
    answer = api.patch(url, {"registry_credentials": "reader:hunter2"})
    watch(world)
    assert content(world, letter).record.format == "avro"
    page = world.browser(world.admin).get(world.cluster.get_absolute_url())
    assert "hunter2" not in answer.text + page.text + str(list(AuditEvent.objects.values()))

    moved = api.patch(url, {"schema_registry_url": f"{registry.url}/other"})
    assert not moved.json()["has_registry_credentials"]
    watch(world)
    assert found(world.viewer, "paid") == []
