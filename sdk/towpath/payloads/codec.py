"""What every payload format provides."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import msgspec

from towpath.definition import Definition
from towpath.errors import Invalid

HEADER = "header:"

# CloudEvents pad a sequence with zeros. A float of more than 15 digits may have been rounded.
_WHOLE_NUMBER = re.compile(r"([0-9]{1,40})|([0-9]{1,15})\.0+")


class Raw(Protocol):
    """A record as a codec sees it."""

    @property
    def topic(self) -> str: ...
    @property
    def value(self) -> bytes | None: ...
    @property
    def facts(self) -> "Facts": ...
    def header(self, name: str) -> bytes | None: ...


class Facts(msgspec.Struct, gc=False):
    """What the runtime needs to know of an event, whichever handler takes it."""

    id: str | None = None
    type: str | None = None
    version: int | None = None
    sequence: int | None = None
    source: str = ""
    """What `id` is unique within, where the format says so."""
    decoded: Any = None
    """What a codec had to decode to learn these, kept until its decoder takes it."""


class Codec(ABC):
    """Raises `Undecodable` or `Invalid` for a bad record, and `Unavailable` if it cannot tell."""

    default_id: str | None = "eventId"
    default_type: str | None = "eventType"
    has_envelope = False
    """Whether reading the facts checks something that decoding the event does not."""

    def __init__(self, definition: Definition) -> None:
        payload = definition.payload
        self.id_place = _place(payload.event_id or self.default_id)
        self.type_place = _place(payload.event_type or self.default_type)
        self.version_place = _place(payload.event_version)
        self.sequence_place = _place(definition.ordering.sequence_field)
        places = (self.id_place, self.type_place, self.version_place, self.sequence_place)
        self.paths = [place for place in places if isinstance(place, tuple)]

    @abstractmethod
    def document(self, record: Raw) -> Any:
        """The payload as plain data, or at least the parts of it that `paths` lead to."""

    @abstractmethod
    def decoder(self, payload_type: Any) -> Callable[[Raw], Any]:
        """Raises `SetupError` if this format cannot be decoded into that type."""

    def value_decoder(self, payload_type: Any) -> Callable[[Any], Any] | None:
        """A faster decoder that needs only the value, if there is one. Whatever it raises, the
        record is decoded again with `decoder`, which says why."""
        return None

    def types_of(self, values: Sequence[Any]) -> list[str | None] | None:
        """The event types of many values at once, where reading the other facts could not fail.
        Whatever it raises, `facts` is asked instead."""
        return None

    @property
    def knows_types(self) -> bool:
        return self.type_place is not None

    def is_tombstone(self, record: Raw) -> bool:
        return record.value is None

    def facts(self, record: Raw) -> Facts:
        readable = self.paths and not self.is_tombstone(record)
        return self.facts_in(self.document(record) if readable else None, record)

    def facts_in(self, document: Any, record: Raw) -> Facts:
        version, sequence = self.version_place, self.sequence_place
        return Facts(
            as_text(find(self.id_place, document, record)),
            as_text(find(self.type_place, document, record)),
            _number(find(version, document, record), "version") if version else None,
            _number(find(sequence, document, record), "sequence") if sequence else None,
        )


Place = tuple[str, ...] | str
"""A path into the payload, or a header's name."""


def _place(text: str | None) -> Place | None:
    if text is None:
        return None
    return text.removeprefix(HEADER) if text.startswith(HEADER) else tuple(text.split("."))


def find(place: Place | None, document: Any, record: Raw) -> Any:
    if place is None:
        return None
    if isinstance(place, str):
        return record.header(place)
    for step in place:
        document = document.get(step) if isinstance(document, dict) else None
    return document


def as_text(value: Any) -> str | None:
    if type(value) is str:
        return value or None
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace") or None
    return None if value is None or isinstance(value, bool | dict | list) else str(value)


def _number(value: Any, what: str) -> int | None:
    if value is None:
        return None
    found = _WHOLE_NUMBER.fullmatch(as_text(value) or "")
    if not found or (number := int(found[1] or found[2])) >= 2**63 - 1:
        raise Invalid(f"The event's {what} is not a whole number from 0 to 2^63 - 2.")
    return number
