"""Turns a record's bytes into a typed event, and finds its id, type, version and sequence."""

import os

from towpath.definition import Definition
from towpath.errors import SetupError
from towpath.payloads.cloudevents import CloudEventsCodec
from towpath.payloads.codec import Codec
from towpath.payloads.plain import BytesCodec, JsonCodec


def codec_for(definition: Definition) -> Codec:
    match definition.payload.format:
        case "json":
            return JsonCodec(definition)
        case "bytes":
            return BytesCodec(definition)
        case "cloudevents":
            return CloudEventsCodec(definition)
    try:
        from towpath.payloads import registry
    except ModuleNotFoundError as error:
        raise SetupError(
            f"The {definition.payload.format} format needs {error.name}. "
            "Install towpath with its `schema-registry` extra."
        ) from error
    return registry.codec_for(definition, os.environ)
