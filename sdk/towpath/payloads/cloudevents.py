"""CloudEvents 1.0, in structured and binary mode, told apart record by record.

Paths lead into the event as structured mode writes it, in both modes: `subject`, `data.orderId`.
"""

from collections.abc import Callable
from typing import Any

import msgspec

from towpath.definition import Definition
from towpath.errors import Invalid
from towpath.payloads.codec import Codec, Facts, Raw
from towpath.payloads.typed import decode, decode_json, typed

_REQUIRED = ("specversion", "id", "source", "type")


class _Body(msgspec.Struct):
    data: msgspec.Raw = msgspec.Raw()
    data_base64: bytes | None = None
    datacontenttype: str | None = None


_read_body = msgspec.json.Decoder(_Body).decode
_read_event = msgspec.json.Decoder(dict[str, Any]).decode


class CloudEventsCodec(Codec):
    default_id = "id"
    default_type = "type"
    has_envelope = True

    def __init__(self, definition: Definition) -> None:
        super().__init__(definition)
        self._wanted = {*_REQUIRED, *(path[0] for path in self.paths)}

    def is_tombstone(self, record: Raw) -> bool:
        return record.value is None and record.header("ce_specversion") is None

    def facts(self, record: Raw) -> Facts:
        if self.is_tombstone(record):
            return self.facts_in(None, record)
        event = self.document(record)
        facts = self.facts_in(event, record)
        if self.id_place == ("id",):
            facts.source = event["source"]
        return facts

    def document(self, record: Raw) -> dict[str, Any]:
        event: dict[str, Any]
        if _is_structured(record):
            event = decode_json(_read_event, record.value or b"")
            if "data" in self._wanted and event.get("data_base64"):
                event["data"] = decode(msgspec.json.decode, _data(record))
        else:
            found = ((name, record.header(_header_of(name))) for name in self._wanted)
            event = {name: decode(bytes.decode, value) for name, value in found if value}
            if "data" in self._wanted and record.value:
                event["data"] = decode(msgspec.json.decode, record.value)
        if missing := [n for n in _REQUIRED if not (isinstance(event.get(n), str) and event[n])]:
            raise Invalid(f"This is not a CloudEvent: it has no {', '.join(missing)}.")
        return event

    def decoder(self, payload_type: Any) -> Callable[[Raw], Any]:
        if payload_type is bytes:
            return _data
        from_json = typed(payload_type).from_json
        return lambda record: decode_json(from_json, _data(record) or b"null")


def _header_of(attribute: str) -> str:
    return "content-type" if attribute == "datacontenttype" else f"ce_{attribute}"


def _is_structured(record: Raw) -> bool:
    """Producers often leave out the content type, so a record without `ce_` headers counts too."""
    content_type = (record.header("content-type") or b"").lower()
    return content_type.startswith(b"application/cloudevents") or not record.header(
        "ce_specversion"
    )


def _data(record: Raw) -> bytes:
    """The event's data as binary mode would carry it."""
    if not _is_structured(record):
        return record.value or b""
    body: _Body = decode(_read_body, record.value or b"")
    if body.data_base64 is not None:
        return body.data_base64
    data = bytes(body.data)
    if data.startswith(b'"') and "json" not in (body.datacontenttype or "json").lower():
        text: str = decode(msgspec.json.decode, data)
        return text.encode()
    return b"" if data == b"null" else data
