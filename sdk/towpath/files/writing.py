"""Definitions as our YAML, and the JSON Schema of that file."""

import io
import json
from typing import Any

from ruamel.yaml import YAML

from towpath import client_defaults
from towpath.changes import flatten, nest
from towpath.definition import Definition
from towpath.files.ours import ROOT


def to_yaml(*definitions: Definition) -> str:
    """A file that reads back as the same definitions."""
    yaml, stream = YAML(), io.StringIO()
    yaml.width = 4096
    yaml.indent(sequence=4, offset=2)
    consumers = {definition.name: _stated(definition) for definition in definitions}
    # Unless it is escaped, U+0085 reads back as a space.
    yaml.allow_unicode = "\x85" not in json.dumps(consumers, ensure_ascii=False)
    yaml.dump({ROOT[0]: {ROOT[1]: consumers}}, stream)
    return stream.getvalue()


def _stated(definition: Definition) -> dict[str, Any]:
    """Leaves out our defaults, but for where the reader would fill in something else."""
    kept = {
        *flatten(definition.model_dump(mode="json", exclude_defaults=True)),
        *client_defaults.DEFAULTS.get(definition.client or "", ()),
        *(["ackMode"] if definition.auto_commit else []),
    } - {"name"}
    return nest({path: v for path, v in flatten(definition.as_data()).items() if path in kept})


def json_schema() -> dict[str, Any]:
    consumer = Definition.model_json_schema()
    shared = consumer.pop("$defs")
    del consumer["properties"]["name"], consumer["required"]
    consumer["properties"]["topic"] = {"type": "string", "description": "The one topic it reads."}
    strategies = shared["Idempotency"]["properties"]["strategy"]["anyOf"][0]["enum"]
    strategies.append("aggregate-version-upsert")

    def holding(key: str, value: dict[str, Any]) -> dict[str, Any]:
        closed = {"additionalProperties": False, "patternProperties": {"^x-": {}}}
        return {"type": "object", "required": [key], "properties": {key: value}, **closed}

    by_name = {"type": "object", "additionalProperties": {"$ref": "#/$defs/Consumer"}}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Towpath consumer definitions",
        **holding(ROOT[0], holding(ROOT[1], by_name)),
        "$defs": {"Consumer": consumer, **shared},
    }
