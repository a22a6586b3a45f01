"""How events are hashed into a chain. Stored exports and published heads rest on these bytes, so
version 1 never changes: see docs/audit.md."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

VERSION = 1
FIELDS = (
    *("position", "at", "actor", "token", "action", "subject_kind", "subject_id", "subject"),
    *("consumer", "team", "reason", "ticket", "details", "exception", "address", "request_id"),
)
STAMP = r"[0-9]{4}-[0-9-]{5}T[0-9:]{8}\.[0-9]{6}Z"

_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


class Broken(Exception):
    """Its message names the first break."""


class Link(NamedTuple):
    """What the chain holds of an event. Time and consumer stand beside the digest, so that an
    export can withhold an event and still prove that it was not one of those asked for."""

    position: int
    at: str
    consumer: str
    digest: str

    def hash_after(self, previous: str) -> str:
        return _sha256([VERSION, previous, *self])


def link_of(event: Mapping[str, Any]) -> Link:
    digest = _sha256({field: event[field] for field in FIELDS})
    return Link(event["position"], event["at"], event["consumer"], digest)


def stamp(at: datetime) -> str:
    """Of fixed width, so that times sort as text."""
    return at.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


@dataclass
class Walk:
    """How far a chain has been found whole."""

    position: int = 0
    hash: str = ""

    def step(self, link: Link, hash: str) -> None:
        expected = self.position + 1
        if link.position > expected:
            raise Broken(f"Event {expected:,} is missing.")
        if link.position < expected:
            raise Broken(f"Event {link.position:,} is repeated or out of order.")
        if link.hash_after(self.hash) != hash:
            raise Broken(f"Event {expected:,} was altered.")
        self.position, self.hash = expected, hash


def _sha256(data: object) -> str:
    return hashlib.sha256(_canonical(data).encode()).hexdigest()
