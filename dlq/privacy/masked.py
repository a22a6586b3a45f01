"""A dead letter under its masks. All that is shown, searched or grouped comes from here."""

from collections.abc import Callable
from typing import Any

from dlq.privacy import errors
from dlq.privacy.decoding import Payload, last_header
from dlq.privacy.masks import Masks
from dlq.privacy.rules import Rules
from dlq.privacy.values import MASK
from dlq.records import Record
from towpath.definition import Payload as Places
from towpath.wire.headers import Stamp

_MASKED_BYTES = MASK.encode()


class Masked:
    """`records` are the one that failed and then, if that is the original, its copy. One that
    `is_partial` may lack fields that the failed one had, and that the error quotes."""

    def __init__(
        self,
        records: list[Record],
        stamp: Stamp,
        rules: Rules,
        decode: Callable[[Record], Payload],
        *,
        is_partial: bool = False,
    ) -> None:
        self._masks = masks = Masks(rules)
        self.records, self._stamp = records, stamp
        self.payloads = [masks.cover_payload(decode(record), record.value) for record in records]
        self._covered = [masks.cover_record(record) for record in records]
        self._trace = errors.pieces(stamp.error_traceback or "")
        for text in (stamp.error_message, stamp.event_id, stamp.event_type, *self._trace[::2]):
            if text:
                masks.notice(text)

        self.is_withheld = self.payloads[0].format == "undecodable"
        has_found_all = not rules.show_only and len(masks.matched) == len(rules.endings)
        self.hides_error = (is_partial and not has_found_all) or (
            rules.names_headers and records[0].headers_lost
        )
        self._is_blind = self.hides_error or (self.is_withheld and rules.names_fields)
        """A masked value may be anywhere, unknown to us."""
        self._unquote = errors.unquoting(records[0].value or b"") if self.is_withheld else None

    def record(self, number: int = 0) -> tuple[Record, bool]:
        """With its payload as JSON or text, and whether that is cut."""
        masks, covered, payload = self._masks, self._covered[number], self.payloads[number]
        value, is_cut = covered.value, False
        if payload.document is not None:
            value, is_cut = masks.payload(payload, len(value or b""))
        elif value:
            value = _MASKED_BYTES
        key = self._data(covered.key)
        if key and masks.rules.show_only and not _is_a_value_of(key, value):
            key = _MASKED_BYTES
        headers = [(self._name(name), self._data(data)) for name, data in covered.headers]
        return Record(key, value, headers), is_cut

    def message(self) -> str:
        return self._prose(self._stamp.error_message or "")

    def trace(self) -> tuple[str, str]:
        """The whole, and only its prose."""
        pieces = self._trace.copy()
        pieces[::2] = prose = [piece and self._prose(piece) for piece in pieces[::2]]
        return "".join(pieces), "\n".join(filter(None, set(prose)))

    def event(self, places: Places) -> tuple[str, str]:
        """Its id and its type."""
        stamp = self._stamp
        event_id = stamp.event_id or self._find(places.event_id, "eventId", "id")
        event_type = stamp.event_type or self._find(places.event_type, "eventType", "type")
        if self._is_blind and self._masks.rules.show_only:
            return event_id and MASK, event_type and MASK
        event_id = MASK if event_id and self._is_blind else self._masks.text(event_id)
        return event_id, self._masks.text(event_type)

    def _find(self, place: str | None, usual: str, cloud_attribute: str) -> str:
        record, node = self._covered[0], self.payloads[0].document
        is_cloud_event = isinstance(node, dict) and "specversion" in node
        if header := last_header(record, f"ce_{place or cloud_attribute}"):
            return header.decode(errors="replace")
        place = place or (cloud_attribute if is_cloud_event else usual)
        if place.startswith("header:"):
            return (last_header(record, place[7:]) or b"").decode(errors="replace")
        if not is_cloud_event and last_header(record, "ce_specversion"):
            node = {"data": node}
        return _scalar(node, place)

    def _prose(self, text: str) -> str:
        if self.hides_error:
            return errors.blank(text)
        text = self._masks.text(text)
        return self._unquote(text) if self._unquote else text

    def _name(self, name: str) -> str:
        return name if name.isalpha() else self._masks.text(name)

    def _data(self, data: bytes | None) -> bytes | None:
        return _MASKED_BYTES if data and self._is_blind else self._masks.data(data)


def _scalar(node: Any, path: str) -> str:
    for step in path.split("."):
        node = node.get(step) if isinstance(node, dict) else None
    return str(node) if type(node) in (str, int) else ""


def _is_a_value_of(key: bytes, payload: bytes | None) -> bool:
    spellings = (b':"%b"' % key, b":%b," % key, b":%b}" % key)
    return payload is not None and any(spelling in payload for spelling in spellings)
