"""Avro, Protobuf and JSON Schema, read with the writer's schema from a Schema Registry.

`Registry` gives plain data and needs no definition. `codec_for` puts the runtime's codec on top.
"""

from collections.abc import Mapping

from towpath.definition import Definition
from towpath.payloads.registry.client import Client
from towpath.payloads.registry.codec import RegistryCodec
from towpath.payloads.registry.reading import SCHEMA_HEADER, Registry

__all__ = ["SCHEMA_HEADER", "Client", "Registry", "codec_for"]


def codec_for(definition: Definition, environ: Mapping[str, str]) -> RegistryCodec:
    return RegistryCodec(definition, Registry(Client.from_environment(environ)))
