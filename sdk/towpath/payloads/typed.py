"""Decodes into a handler's type, with pydantic for its models and msgspec for all others."""

import typing
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import msgspec
import pydantic

from towpath.errors import Invalid, SetupError, Undecodable


class Typed(NamedTuple):
    from_json: Callable[[Any], Any]
    from_data: Callable[[Any], Any]


def typed(payload_type: Any) -> Typed:
    if _is_pydantic(payload_type):
        adapter = pydantic.TypeAdapter(payload_type)
        return Typed(adapter.validate_json, adapter.validate_python)
    try:
        if type(msgspec.inspect.type_info(payload_type)) is msgspec.inspect.CustomType:
            raise TypeError("it is an ordinary class")
        decoder = msgspec.json.Decoder(payload_type)
    except (TypeError, NameError) as error:
        raise SetupError(
            f"Payloads cannot be decoded into {payload_type!r}: {error}. "
            "Use a msgspec Struct, a dataclass, a pydantic model, or dict."
        ) from error
    return Typed(decoder.decode, partial(msgspec.convert, type=payload_type))


def decode(step: Callable[[Any], Any], data: Any) -> Any:
    """Runs a decoding step. Whatever goes wrong in it would go wrong again, so is permanent."""
    try:
        return step(data)
    except Exception as error:
        raise (Undecodable if _is_malformed(error) else Invalid)(str(error)) from error


def _is_malformed(error: Exception) -> bool:
    if isinstance(error, pydantic.ValidationError):
        return error.errors()[0]["type"] == "json_invalid"
    malformed = isinstance(error, msgspec.DecodeError | UnicodeError | RecursionError)
    return malformed and not isinstance(error, msgspec.ValidationError)


def _is_pydantic(annotation: Any) -> bool:
    return hasattr(annotation, "__pydantic_core_schema__") or any(
        map(_is_pydantic, typing.get_args(annotation))
    )
