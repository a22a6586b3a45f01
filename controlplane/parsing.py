"""The API's JSON: bounded in size and depth, and always valid Unicode."""

from collections.abc import Mapping
from typing import IO, Any

import msgspec
from rest_framework.exceptions import ParseError
from rest_framework.parsers import BaseParser


class JsonParser(BaseParser):
    media_type = "application/json"

    def parse(
        self,
        stream: IO[bytes],
        media_type: str | None = None,
        parser_context: Mapping[str, Any] | None = None,
    ) -> Any:
        return read_json(stream)


def read_json(stream: IO[bytes] | None, shape: Any = Any) -> Any:
    body = stream.read() if stream else b""  # `serving.limits` has refused one that is too large.
    try:
        return msgspec.json.decode(body, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ParseError(f"The body cannot be read: {error}") from error
