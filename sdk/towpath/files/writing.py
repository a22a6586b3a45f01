"""Definitions as our YAML, and the JSON Schema of that file."""

import re
from typing import Any

import yaml

from towpath import client_defaults
from towpath.changes import flatten, nest
from towpath.definition import Definition
from towpath.files.ours import ROOT


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow)  # A list is indented under its key.

    def analyze_scalar(self, scalar: str) -> Any:
        analysis = super().analyze_scalar(scalar)
        if analysis.multiline:  # Only double quotes escape every kind of line break.
            analysis.allow_single_quoted = False
        return analysis


# Text is quoted if an editor, which reads YAML 1.2, would take it for a number.
_NUMBER = re.compile(r"0o[0-7]+$|[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$")
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", _NUMBER, list("-+.0123456789"))


def to_yaml(*definitions: Definition) -> str:
    """A file that reads back as the same definitions."""
    consumers = {definition.name: _stated(definition) for definition in definitions}
    document = {ROOT[0]: {ROOT[1]: consumers}}
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=4096)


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
