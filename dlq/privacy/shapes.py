"""The private part of a dead letter, ready for a page or the API."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from dlq import traces
from dlq.display import Shown, hex_dump, show, show_payload
from dlq.originals import Difference
from towpath.wire.headers import Headers

_MAX_CAUSES = 20
_MAX_FRAMES = 200


@dataclass(frozen=True)
class Part:
    """One record: the one that failed, or its copy."""

    key: bytes | None
    value: bytes | None
    """JSON if it was decoded with a schema. None for a tombstone, or if it is withheld."""
    headers: Headers
    format: str
    size: int
    header_count: int
    is_cut: bool = False
    is_withheld: bool = False
    awaited_schema: str = ""

    @property
    def payload(self) -> Shown:
        return show_payload(self.value)

    @property
    def text(self) -> str:
        return show(self.value).text

    @property
    def hex(self) -> str:
        return hex_dump(self.value or b"")

    @property
    def shown_key(self) -> Shown:
        return show(self.key, limit=1000)

    @property
    def shown_headers(self) -> list[tuple[str, Shown, bool]]:
        """Each with whether another has its name."""
        names = Counter(name for name, _ in self.headers)
        return [(name, show(value, limit=2000), names[name] > 1) for name, value in self.headers]

    @property
    def more_headers(self) -> int:
        return self.header_count - len(self.headers)


class ShownCause(NamedTuple):
    error_class: str
    message: str
    own: list[traces.Frame]
    others: list[traces.Frame]


@dataclass(frozen=True)
class Content:
    record: Part
    copy: Part | None = None
    """What the dead-letter topic holds, where `record` is the original."""
    differences: list[Difference] = field(default_factory=list)
    error_message: str = ""
    traceback: str = ""
    error_notice: str = ""
    """Why the error is not shown."""
    event_id: str = ""
    event_type: str = ""
    masks: tuple[str, ...] = ()
    show_only: tuple[str, ...] = ()
    is_pointer: bool = False
    """A missing value is then no tombstone: the dead letter only says where the record is."""

    @cached_property
    def causes(self) -> list[ShownCause]:
        """The root cause first, each with the application's frames apart from the others."""
        return [
            ShownCause(
                cause.error_class,
                cause.message,
                [frame for frame in cause.frames if frame.is_application][:_MAX_FRAMES],
                [frame for frame in cause.frames if not frame.is_application][:_MAX_FRAMES],
            )
            for cause in traces.parse(self.traceback).causes[::-1][:_MAX_CAUSES]
        ]
