"""Values that are JSON, or just bytes."""

from collections.abc import Callable, Sequence
from typing import Any, TypedDict

import msgspec

from towpath.definition import Definition
from towpath.errors import SetupError
from towpath.payloads.codec import Codec, Raw, as_text
from towpath.payloads.typed import decode_json, typed


class JsonCodec(Codec):
    def __init__(self, definition: Definition) -> None:
        super().__init__(definition)
        # Naming the wanted keys lets msgspec skip all others without building them.
        keys = {path[0]: Any for path in self.paths}
        wanted: Any = TypedDict("wanted", keys, total=False)  # type: ignore[misc]
        self._outline = msgspec.json.Decoder(wanted | list | str | float | bool | None).decode

    def document(self, record: Raw) -> Any:
        return decode_json(self._outline, record.value)

    def types_of(self, values: Sequence[Any]) -> list[str | None] | None:
        match self.id_place, self.type_place, self.version_place, self.sequence_place:
            case tuple(), (key,), None, None:
                return [as_text(outline[key]) for outline in map(self._outline, values)]
        return None

    def decoder(self, payload_type: Any) -> Callable[[Raw], Any]:
        step = self.value_decoder(payload_type)
        return lambda record: decode_json(step, record.value)

    def value_decoder(self, payload_type: Any) -> Callable[[Any], Any]:
        return bytes if payload_type is bytes else typed(payload_type).from_json


class BytesCodec(Codec):
    default_id = default_type = None

    def document(self, record: Raw) -> None:
        return None

    def decoder(self, payload_type: Any) -> Callable[[Raw], Any]:
        if payload_type not in (bytes, Any):
            raise SetupError(
                f"The payload format is bytes, but a handler takes {payload_type!r}. "
                "Annotate its event as bytes, or choose another `payload.format`."
            )
        return lambda record: record.value

    def value_decoder(self, payload_type: Any) -> Callable[[Any], Any]:
        return bytes
