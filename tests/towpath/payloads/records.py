"""Records as producers write them, and a way to open one with no broker."""

import json
from typing import Any

from confluent_kafka.schema_registry import header_schema_id_serializer, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pool, message_factory, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from towpath.definition import Definition
from towpath.payloads import codec_for


class Raw:
    topic = "orders"

    def __init__(self, codec, value, headers=()):
        self.codec, self.value, self.header = codec, value, dict(headers).get
        self._facts = None

    @property
    def facts(self):
        self._facts = self._facts or self.codec.facts(self)
        return self._facts

    def event(self, payload_type=Any):
        return self.codec.decoder(payload_type)(self)


def codec(format, sequence=None, **payload):
    settings = {"payload": {"format": format, **payload}, "ordering": {"sequenceField": sequence}}
    return codec_for(
        Definition.model_validate({"name": "c", "topic": "t", "groupId": "g"} | settings)
    )


def avro(registry, schema, event, **options):
    schema = json.dumps(schema) if isinstance(schema, dict | list) else schema
    return _write(
        lambda conf: AvroSerializer(registry.client(), schema, conf=conf), event, **options
    )


def json_schema(registry, schema, event, **options):
    text = json.dumps(schema)
    return _write(lambda conf: JSONSerializer(text, registry.client(), conf=conf), event, **options)


def protobuf(registry, message, **options):
    return _write(
        lambda conf: ProtobufSerializer(type(message), registry.client(), conf), message, **options
    )


def _write(serializer, event, in_header=False):
    conf = {"subject.name.strategy": topic_subject_name_strategy}
    if in_header:
        conf["schema.id.serializer"] = header_schema_id_serializer
    context = SerializationContext("orders", MessageField.VALUE, [])
    return {"value": serializer(conf)(event, context), "headers": context.headers}


def record_of(name, /, **fields):
    fields = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "namespace": "shop", "fields": fields}


ORDER_AVRO = record_of("Order", eventId="string", cents="long")
ORDER_JSON = {
    "title": "shop.Order",
    "type": "object",
    "properties": {"eventId": {"type": "string"}, "cents": {"type": "integer"}},
    "required": ["cents"],
}

_FILES = [
    """name: "shop/money.proto" package: "shop" syntax: "proto3"
    message_type { name: "Money" field { name: "units" number: 1 type: TYPE_INT64 } }""",
    """name: "shop/order.proto" package: "shop" syntax: "proto3"
    dependency: ["shop/money.proto", "google/protobuf/timestamp.proto"]
    enum_type { name: "State" value { name: "NEW" number: 0 } value { name: "PAID" number: 1 } }
    message_type {
      name: "Order"
      field { name: "event_id" number: 1 type: TYPE_STRING }
      field { name: "cents" number: 2 type: TYPE_INT64 }
    }
    message_type {
      name: "Refund"
      field { name: "event_id" number: 1 type: TYPE_UINT64 }
      field { name: "total" number: 2 type_name: ".shop.Money" }
      field { name: "at" number: 3 type_name: ".google.protobuf.Timestamp" }
      field { name: "state" number: 4 type_name: ".shop.State" }
      field { name: "lines" number: 5 label: LABEL_REPEATED type_name: ".shop.Refund.Line" }
      field { name: "fees" number: 6 label: LABEL_REPEATED type_name: ".shop.Refund.FeesEntry" }
      field { name: "earlier" number: 7 type_name: ".shop.Refund" }
      nested_type { name: "Line" field { name: "sku" number: 1 type: TYPE_BYTES } }
      nested_type {
        name: "FeesEntry" options { map_entry: true }
        field { name: "key" number: 1 type: TYPE_STRING }
        field { name: "value" number: 2 type_name: ".shop.Money" }
      }
    }""",
]
_pool = descriptor_pool.Default()
for _file in _FILES:
    _pool.Add(text_format.Parse(_file, FileDescriptorProto()))
OrderMessage, Refund, Line = (
    message_factory.GetMessageClass(_pool.FindMessageTypeByName(f"shop.{name}"))
    for name in ("Order", "Refund", "Refund.Line")
)

REGISTRY_FORMATS = ["avro", "protobuf", "json-schema"]


def order(registry, format, event_id="e1", cents=250, **options):
    """The same `shop.Order` in any of the registry's formats."""
    if format == "protobuf":
        return protobuf(registry, OrderMessage(event_id=event_id, cents=cents), **options)
    write, schema = (avro, ORDER_AVRO) if format == "avro" else (json_schema, ORDER_JSON)
    return write(registry, schema, {"eventId": event_id, "cents": cents}, **options)
