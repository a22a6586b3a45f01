"""What can be made of a dead letter's own bytes, where there is no original."""

from contextlib import suppress

import msgspec

from dlq.formats.catalog import KARAFKA_2_4, SHARE_GROUP, SPRING, SPRING_RETRYABLE
from dlq.formats.reading import Failure, read_failure
from dlq.records import Record
from towpath.wire.headers import Headers

HEADERS_LOST = "The record's headers are missing, because one has a name that is not UTF-8."

_JAVA_BYTES = b"[B"


def failed_record(copy: Record, failure: Failure, original: Record | None) -> Record:
    if original:
        return msgspec.structs.replace(original, headers=read_failure(original).own_headers)
    return unwrapped(copy, failure)


def unwrapped(copy: Record, failure: Failure) -> Record:
    """The copy without its failure headers, and with every change undone that exactly can be."""
    key, value, headers = copy.key, copy.value, failure.own_headers
    if failure.format == KARAFKA_2_4.name:
        # Karafka writes a missing key as an empty header.
        key = dict(copy.headers).get("original_key", key) or None
    elif _spring_could_not_decode(failure):
        key, headers = _unquoted(key, headers, "__Key_TypeId__")
        value, headers = _unquoted(value, headers, "__TypeId__")
    return Record(key, value, headers, copy.headers_lost)


def defect(copy: Record, failure: Failure) -> str | None:
    """Why the copy is known to be no use to a consumer, even unwrapped."""
    if failure.stamp.not_copied == "all":
        return "The record was too large to copy to the dead-letter topic."
    if copy.headers_lost or failure.stamp.not_copied:
        return HEADERS_LOST
    if failure.format == SHARE_GROUP.name and copy.key is None and copy.value is None:
        return "The share group's dead letter has no payload."
    if failure.format == KARAFKA_2_4.name and "original_key" not in dict(copy.headers):
        return "Karafka replaced the record's key with a partition number."
    return None


def _spring_could_not_decode(failure: Failure) -> bool:
    """Otherwise, quoted bytes are what the listener was sent."""
    is_spring = failure.format in (SPRING.name, SPRING_RETRYABLE.name)
    return is_spring and failure.stamp.reason == "undecodable"


def _unquoted(
    data: bytes | None, headers: Headers, type_header: str
) -> tuple[bytes | None, Headers]:
    """Spring's JSON serializer writes bytes as a base64 string, and names their type."""
    if data and dict(headers).get(type_header) == _JAVA_BYTES:
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            raw = msgspec.json.decode(data, type=bytes)
            return raw, [pair for pair in headers if pair != (type_header, _JAVA_BYTES)]
    return data, headers
