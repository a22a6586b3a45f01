"""Decodes into a handler's type, with pydantic for its models and msgspec for all others."""

import typing
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import msgspec
import pydantic

from towpath.errors import Invalid, SetupError, Undecodable

_FAULTS_NAMED = 5
_skim = msgspec.json.Decoder(msgspec.Raw).decode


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
    except pydantic.ValidationError as error:
        # Its own text quotes the payload, and errors are shown to more people than payloads are.
        faults = error.errors(include_input=False)[:_FAULTS_NAMED]
        why = "; ".join(f"{f['msg']} - at `{'.'.join(map(str, ('$', *f['loc'])))}`" for f in faults)
        raise (Undecodable if faults[0]["type"] == "json_invalid" else Invalid)(why) from None
    except msgspec.ValidationError as error:
        raise Invalid(str(error)) from error
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Undecodable(str(error)) from error
    except Exception as error:
        raise Invalid(str(error)) from error


def decode_json(step: Callable[[Any], Any], data: bytes | None) -> Any:
    """msgspec stops at the first misfit, which may come before the place where the JSON breaks."""
    try:
        return decode(step, data)
    except Invalid:
        decode(_skim, data)
        raise


def _is_pydantic(annotation: Any) -> bool:
    return hasattr(annotation, "__pydantic_core_schema__") or any(
        map(_is_pydantic, typing.get_args(annotation))
    )
