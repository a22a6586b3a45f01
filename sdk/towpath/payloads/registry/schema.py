"""A schema as the registry holds it, and a payload that was read with one."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec


class Schema(NamedTuple):
    format: str
    """As `payload.format` spells it."""
    text: str
    """For Protobuf, a file descriptor in base64."""
    references: dict[str, str]
    """The text of all that it refers to, by name, each after those that it needs itself."""


class Decoded(msgspec.Struct, gc=False):
    name: str | None
    """The writer's full record or message name, or a JSON Schema's title."""
    payload: bytes
    """The value without its schema id and message indexes."""
    content: Any

    def plain(self) -> Any:
        """Dicts, lists and the standard library's scalars."""
        return self.content

    def outline(self, paths: Iterable[tuple[str, ...]]) -> Any:
        """At least the parts of `plain()` that these paths lead to."""
        return self.content
