"""Reads JSON, and checks it against the writer's JSON Schema."""

import json
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from decimal import Decimal
from fractions import Fraction
from typing import Any

import msgspec
from jsonschema import Draft7Validator, ValidationError, validators  # type: ignore[import-untyped]
from referencing import Registry
from referencing.jsonschema import specification_with

from towpath.errors import Invalid
from towpath.payloads.registry.schema import Decoded, Schema

_REFERENCE_KEYWORDS = ("$ref", "$dynamicRef", "$recursiveRef")
_SPARE_JUMPS = 10_000
_JUMPS_PER_BYTE = 4

_jumps_left: ContextVar[int] = ContextVar("jumps_left")


def reader(schema: Schema) -> Callable[[bytes], Decoded]:
    root = json.loads(schema.text)
    draft = validators.validator_for(root, default=Draft7Validator)
    specification = specification_with(draft.META_SCHEMA["$schema"])
    # A registry of our own has no way to retrieve. The library's default fetches any URL.
    known: Registry[Any] = Registry().with_resources(
        (name, specification.create_resource(_without_draft(json.loads(text))))
        for name, text in schema.references.items()
    )
    keywords = {k: _bounded(v) for k, v in draft.VALIDATORS.items() if k in _REFERENCE_KEYWORDS}
    keywords |= {"uniqueItems": _unique_items, "multipleOf": _multiple_of}
    validator = validators.extend(draft, keywords)(_without_draft(root), registry=known.crawl())
    title = root.get("title") if isinstance(root, dict) else None

    def read(payload: bytes) -> Decoded:
        content = msgspec.json.decode(payload)
        _jumps_left.set(_SPARE_JUMPS + _JUMPS_PER_BYTE * len(payload))
        if error := next(validator.iter_errors(content), None):
            # The library's other messages quote the payload.
            why = error.message if error.validator == "required" else f"`{error.validator}` fails"
            raise Invalid(f"The payload breaks its schema at {error.json_path}: {why}.")
        return Decoded(title, payload, content)

    return read


def _without_draft(schema: Any) -> Any:
    """Where it meets `$schema`, the library goes back to its own keywords."""
    if isinstance(schema, dict):
        return {key: value for key, value in schema.items() if key != "$schema"}
    return schema


def _bounded(follow: Callable[..., Any]) -> Callable[..., Any]:
    """Alternatives in a recursive schema take time that is exponential in the payload's depth."""

    def keyword(*arguments: Any) -> Any:
        if not (left := _jumps_left.get()):
            raise ValueError("checking it takes too many steps")
        _jumps_left.set(left - 1)
        return follow(*arguments)

    return keyword


def _unique_items(validator: Any, wanted: bool, items: Any, schema: Any) -> Iterator[Any]:
    """The library compares every pair of objects."""
    if wanted and isinstance(items, list) and len(set(map(_frozen, items))) < len(items):
        yield ValidationError("has duplicates")


def _multiple_of(validator: Any, unit: float, number: Any, schema: Any) -> Iterator[Any]:
    """The library divides floats, and so finds that 19.99 is no multiple of 0.01."""
    if type(number) in (int, float) and _exact(number) % _exact(unit):
        yield ValidationError("is no multiple")


def _exact(number: float) -> Fraction:
    return Fraction(Decimal(str(number)))


def _frozen(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _frozen(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_frozen, value))
    # As text, since numbers can be chosen to share a hash, and since `True == 1`.
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)
