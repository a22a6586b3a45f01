"""A form field for each setting. Its kind, choices and help come from the model, which alone
judges what is typed."""

import re
from functools import cache
from typing import Any

from django import forms

from consumers.registry.editor.layout import LABELS
from controlplane.components import setting, words
from towpath.client_defaults import DEFAULTS
from towpath.definition import Definition

_HELP = {
    "topics": "The topics that it reads, with commas between them.",
    "ackMode": "When offsets are committed. `auto` does it on a timer, so a crash loses records.",
}
_DEPENDS_ON_CLIENT = {path for defaults in DEFAULTS.values() for path in defaults}
_PLAIN = {"autocomplete": "off", "autocapitalize": "none", "spellcheck": "false"}


class ListField(forms.CharField):
    separators = r"[,\s]+"

    def prepare_value(self, value: Any) -> Any:
        return setting(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        entries = (entry.strip() for entry in re.split(self.separators, super().clean(value)))
        return [entry for entry in entries if entry]


class PathsField(ListField):
    """A path may hold a space."""

    separators = r"[,\n]"


class NumberField(forms.CharField):
    """Text, because a browser sends a number field that it cannot read as an empty one."""

    def prepare_value(self, value: Any) -> Any:
        return None if value is None else setting(value)


def field_for(path: str) -> forms.Field:
    schema = _describe(path)
    common: dict[str, Any] = {
        "label": LABELS[path],
        "help_text": _HELP.get(path, schema["description"]),
        "required": False,
    }
    if "enum" in schema:
        choices = [(value, words(value)) for value in schema["enum"]]
        # A choice made for the user would pass for stated, and hide the client's real default.
        if default_of(path) is None or path in _DEPENDS_ON_CLIENT:
            return forms.ChoiceField(choices=[("", "Not stated"), *choices], **common)
        return forms.ChoiceField(choices=choices, initial=default_of(path), **common)
    match schema["type"]:
        case "boolean":
            return forms.BooleanField(initial=default_of(path), **common)
        case "integer" | "number":
            return NumberField(widget=forms.TextInput(_PLAIN | {"inputmode": "decimal"}), **common)
        case "array":
            kind = ListField if path == "topics" else PathsField
            return kind(widget=forms.TextInput(_PLAIN), **common)
    return forms.CharField(
        widget=forms.TextInput({} if path == "description" else _PLAIN), **common
    )


def default_of(path: str) -> Any:
    return _describe(path).get("default")


@cache
def _schema() -> dict[str, Any]:
    return Definition.model_json_schema()


def _describe(path: str) -> dict[str, Any]:
    """A setting's JSON Schema, with `or None` taken off."""
    section, _, key = path.rpartition(".")
    parent = _schema()
    if section:
        parent = parent["$defs"][parent["properties"][section]["$ref"].rpartition("/")[2]]
    schema: dict[str, Any] = parent["properties"][key]
    stated: dict[str, Any] = schema.get("anyOf", [{}])[0]
    return schema | stated
