"""Shows bytes to people, without changing what they say."""

from typing import NamedTuple

import msgspec

MAX_SHOWN_BYTES = 100_000
_MAX_BRACKETS_INDENTED = 2000
_MAX_HEX_BYTES = 4096
_PRINTABLE = bytes(byte if 32 <= byte < 127 else ord(".") for byte in range(256))


class Shown(NamedTuple):
    kind: str
    """`null`, `empty`, `json`, `text` or `bytes`, which has `\\xNN` for what is not printable."""
    text: str
    size: int = 0
    is_cut: bool = False


def show(data: bytes | None, limit: int = MAX_SHOWN_BYTES) -> Shown:
    if not data:
        return Shown("null" if data is None else "empty", "")
    size, is_cut = len(data), len(data) > limit
    if not _is_text(data):
        escaped = data[:limit].decode("latin-1").encode("unicode_escape").decode()
        return Shown("bytes", escaped, size, is_cut)
    return Shown("text", data[:limit].decode(errors="ignore"), size, is_cut)


def show_payload(data: bytes | None) -> Shown:
    """JSON is indented without being parsed into numbers, so every digit stays."""
    shown = show(data)
    # Indentation grows with the square of the nesting, which the brackets bound.
    brackets = shown.text.count("[") + shown.text.count("{")
    if shown.kind != "text" or shown.is_cut or brackets > _MAX_BRACKETS_INDENTED:
        return shown
    try:
        return shown._replace(kind="json", text=msgspec.json.format(shown.text, indent=2))
    except (msgspec.DecodeError, RecursionError):
        return shown


def hex_dump(data: bytes) -> str:
    lines = []
    for at in range(0, min(len(data), _MAX_HEX_BYTES), 16):
        row = data[at : at + 16]
        lines.append(f"{at:04x}  {row.hex(' '):47}  {row.translate(_PRINTABLE).decode()}")
    return "\n".join([*lines, "…"] if len(data) > _MAX_HEX_BYTES else lines)


def _is_text(data: bytes) -> bool:
    try:
        return "\x00" not in data.decode()
    except UnicodeDecodeError:
        return False
